"""Who gets through, by address, as the manual has it. It takes nothing from the table of rights.

Each line has those who may GET, those who may POST, and addresses in which * stands for an argument.
The letters are (v)iewer, (o)perator, (m)odeller, (d)eveloper, (a)dministrator, (u)ser with no role, (n)obody.
"""

_LINES = """
vomdaun vomdaun healthz login/ logout/ api/v1/ api/v1/^.+$
vomdau  vomdau  password/ api/v1/openapi.json

vomda vomda / search/ lineage/*/ history/ flow-files/ flow-files/export/
vomda vomda tokens/ tokens/*/revoke/ api/v1/docs
vomda vomda monitor/ monitor/days/ monitor/messages/ monitor/housekeeping/space/ monitor/*/
vomda vomda monitor/*/timeline/ monitor/*/forecast/ monitor/*/packages/*/ monitor/*/packages/*/data/
vomda vomda monitor/*/messages/ monitor/*/messages/*/ loads/ loads/*/pointer/ loads/*/errors/changes/
vomda vomda stores/ stores/*/ stores/*/changes/ stores/*/requests/ stores/*/definition/
vomda vomda destinations/ destinations/*/ chains/ chains/*/ chains/-/runs/*/ alerts/
vomda vomda chains/-/preview/ schedules/preview/ transformations/ transformations/*/
vomda vomda connections/ conversions/ infoobjects/ infosources/ libraries/ meanings/ sources/

vomda oa loads/*/ loads/*/errors/ loads/*/errors/*/
oa    oa monitor/*/decide/ monitor/*/cancel/ monitor/*/restart/ monitor/*/delete/
oa    oa monitor/messages/instructions/ monitor/housekeeping/run/ stores/*/activate/ stores/*/row/
oa    oa loads/*/pointer/no-data/ loads/*/pointer/repeat/ loads/*/pointer/reset/
oa    oa loads/*/verify/ loads/*/keep/ loads/*/errors/repost/ schedules/*/*/pause/ schedules/*/*/resume/
oa    oa loads/*/rebuild/ monitor/*/undo/ stores/*/remove/
oa    oa chains/*/start/ chains/-/runs/*/cancel/ chains/-/runs/*/resume/
vomda oa api/v1/requests api/v1/requests/* api/v1/requests/*/messages api/v1/requests/*/decide
vomda oa api/v1/requests/*/cancel api/v1/requests/*/restart api/v1/loads api/v1/requests/upload
vomda oa api/v1/loads/*/errors api/v1/loads/*/errors/correct api/v1/loads/*/errors/discard
vomda oa api/v1/loads/*/errors/repost api/v1/loads/*/keep api/v1/status
vomda oa api/v1/loads/*/rebuild api/v1/requests/*/undo api/v1/stores/*/remove api/v1/previews/*
vomda oa api/v1/loads/*/rebuild/preview api/v1/requests/*/undo/preview api/v1/stores/*/remove/preview
vomda oa api/v1/chains api/v1/runs api/v1/runs/* api/v1/runs/*/cancel api/v1/runs/*/resume

vomda omda errands/*/ sources/*/check/ api/v1/requests/*/remedy api/v1/requests/*/remedy/preview
omda  omda schedules/*/*/ monitor/*/remedy/

vomda mda conversions/*/ infoobjects/*/ infosources/*/ meanings/*/ sources/*/ history/*/*/
vomda mda chains/*/edit/ destinations/*/edit/ loads/*/edit/ stores/*/edit/ transformations/*/rule/
mda   mda chains/-/new/ conversions/-/new/ destinations/-/new/ infoobjects/-/new/ infosources/-/new/
mda   mda loads/-/new/ meanings/-/new/ sources/-/new/ stores/-/new/ transformations/-/new/
mda   mda sources/-/start/ sources/-/start/*/ sources/-/start/tables/ sources/-/upload/ flow-files/import/
mda   mda drafts/*/check/ drafts/*/activate/ drafts/*/discard/ drafts/*/replaced/*/
mda   mda objects/*/*/copy/ objects/*/*/rename/ objects/*/*/delete/
mda   mda transformations/*/proposals/ transformations/*/groups/ transformations/*/simulation/
mda   mda transformations/*/sample/ transformations/*/sample/rule/ loads/*/simulation/

vomda da libraries/*/ connections/*/ transformations/*/routines/*/ sources/*/triggers/
da    da libraries/-/new/ connections/-/new/ transformations/*/expert/
da    da transformations/*/routines/*/delete/ transformations/*/sample/run/*/

vomda a monitor/housekeeping/
a     a alerts/channels/new/ alerts/channels/*/ alerts/channels/*/test/ alerts/channels/*/delete/
a     a audit/ users/tokens/ users/tokens/*/revoke/
a     a users/ users/new/ users/*/ users/*/password/ users/*/active/ users/*/unlock/ system/
"""

EXPECTED = {
    address.lstrip("/"): {"GET": get, "POST": post}
    for get, post, *addresses in map(str.split, filter(None, _LINES.splitlines()))
    for address in addresses
}
