from etlapp.access.rights import ADMINISTRATOR, DEVELOPER, MODELLER, OPERATOR, VIEWER, route
from monitor.views import alerts, background_tasks, catalogue, chains, destinations, repairs, schedules
from monitor.views.loads import error_stack, outdated, pages, pointers
from monitor.views.requests import actions, days, deletion, listing, nodes, page, staged
from monitor.views.stores import contents, rows
from monitor.views.stores import pages as stores

app_name = "monitor"
urlpatterns = [
    route("monitor/", listing.request_list, VIEWER, name="requests"),
    route("monitor/days/", days.grid, VIEWER, name="days"),
    route("monitor/messages/", catalogue.entry_list, VIEWER, name="catalogue"),
    route("monitor/messages/instructions/", catalogue.instruction_form, OPERATOR, name="instruction"),
    route("monitor/<int:number>/", page.request_page, VIEWER, name="request"),
    route("monitor/<int:number>/packages/<int:package>/", nodes.package_steps, VIEWER, name="package"),
    route("monitor/<int:number>/packages/<int:package>/data/", staged.staged_data, VIEWER, name="staged"),
    route("monitor/<int:number>/timeline/", nodes.timeline, VIEWER, name="timeline"),
    route("monitor/<int:number>/forecast/", nodes.forecast, VIEWER, name="forecast"),
    route("monitor/<int:number>/messages/", nodes.message_list, VIEWER, name="messages"),
    route("monitor/<int:number>/messages/<int:message>/", nodes.message_detail, VIEWER, name="message"),
    route("monitor/<int:number>/decide/", actions.decide, OPERATOR, name="decide_request"),
    route("monitor/<int:number>/cancel/", actions.cancel, OPERATOR, name="cancel_request"),
    route("monitor/<int:number>/remedy/", actions.remedy, OPERATOR + MODELLER, name="remedy_request"),
    route("monitor/<int:number>/restart/", actions.restart, OPERATOR, name="restart_request"),
    route("monitor/<int:number>/delete/", deletion.delete_request, OPERATOR, name="delete_request"),
    route("monitor/<int:number>/undo/", repairs.undo, OPERATOR, name="undo"),
    route("loads/", pages.load_list, VIEWER, name="loads"),
    route("loads/<str:name>/", pages.load_page, VIEWER, to_post=OPERATOR, name="load"),
    route("loads/<str:name>/pointer/", pointers.history, VIEWER, name="pointer"),
    route(
        "loads/<str:name>/pointer/no-data/", pointers.init_without_data, OPERATOR, name="init_without_data"
    ),
    route(
        "loads/<str:name>/pointer/repeat/",
        pointers.read_again,
        OPERATOR,
        name="repeat_delta",
        action="repeat",
    ),
    route(
        "loads/<str:name>/pointer/reset/", pointers.read_again, OPERATOR, name="reset_pointer", action="reset"
    ),
    route("loads/<str:name>/verify/", pages.verify, OPERATOR, name="verify"),
    route("loads/<str:name>/rebuild/", repairs.rebuild, OPERATOR, name="rebuild"),
    route("loads/<str:name>/keep/", outdated.keep, OPERATOR, name="keep"),
    route("loads/<str:name>/errors/", error_stack.entry_list, VIEWER, to_post=OPERATOR, name="stack"),
    route(
        "loads/<str:name>/errors/<int:number>/",
        error_stack.entry_form,
        VIEWER,
        to_post=OPERATOR,
        name="stack_entry",
    ),
    route("loads/<str:name>/errors/changes/", error_stack.history, VIEWER, name="stack_history"),
    route("loads/<str:name>/errors/repost/", error_stack.repost, OPERATOR, name="repost"),
    route("stores/", stores.store_list, VIEWER, name="stores"),
    route("stores/<str:name>/", contents.contents, VIEWER, name="store"),
    route("stores/<str:name>/changes/", contents.contents, VIEWER, name="store_changes", changes=True),
    route("stores/<str:name>/requests/", stores.requests, VIEWER, name="store_requests"),
    route("stores/<str:name>/definition/", stores.definition, VIEWER, name="store_definition"),
    route("stores/<str:name>/activate/", stores.activate, OPERATOR, name="activate_store"),
    route("stores/<str:name>/remove/", repairs.remove, OPERATOR, name="remove"),
    route("stores/<str:name>/row/", rows.row_form, OPERATOR, name="row"),
    route("destinations/", destinations.destination_list, VIEWER, name="destinations"),
    route("destinations/<str:name>/", destinations.destination_page, VIEWER, name="destination"),
    route("sources/<str:name>/triggers/", pointers.trigger_state, VIEWER, to_post=DEVELOPER, name="triggers"),
    route("chains/", chains.chain_list, VIEWER, name="chains"),
    route("chains/-/runs/<int:number>/", chains.run_page, VIEWER, name="run"),
    route("chains/-/runs/<int:number>/cancel/", chains.cancel, OPERATOR, name="cancel_run"),
    route("chains/-/runs/<int:number>/resume/", chains.resume, OPERATOR, name="resume_run"),
    route("chains/<str:name>/", chains.chain_page, VIEWER, name="chain"),
    route("chains/<str:name>/start/", chains.start, OPERATOR, name="start_chain"),
    route("schedules/preview/", schedules.preview, VIEWER, name="schedule_preview"),
    route("schedules/<str:kind>/<str:name>/", schedules.edit, OPERATOR + MODELLER, name="schedule"),
    route("schedules/<str:kind>/<str:name>/pause/", schedules.pause, OPERATOR, name="pause_schedule"),
    route("schedules/<str:kind>/<str:name>/resume/", schedules.resume, OPERATOR, name="resume_schedule"),
    route("alerts/", alerts.channel_list, VIEWER, name="alerts"),
    route("alerts/channels/new/", alerts.channel_form, ADMINISTRATOR, name="new_channel"),
    route("alerts/channels/<int:pk>/", alerts.channel_form, ADMINISTRATOR, name="channel"),
    route("alerts/channels/<int:pk>/test/", alerts.send_test, ADMINISTRATOR, name="test_channel"),
    route("alerts/channels/<int:pk>/delete/", alerts.delete, ADMINISTRATOR, name="delete_channel"),
    route(
        "errands/<int:number>/",
        background_tasks.task_status,
        VIEWER,
        to_post=OPERATOR + MODELLER,
        name="task",
    ),
]
