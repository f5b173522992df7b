"""One step widens what a later file has outgrown, in every layer."""

import json
from dataclasses import replace

from etlapp.access.models import AuditEvent
from etlapp.modeling import catalog
from etlapp.modeling.drafts import read_draft, save_draft
from etlcore.growth.step import with_value
from tests.growth.ledger import deliver, flow, onward, said, table, take
from tests.loads.test_remedies import client_of


def test_february_outgrows_three_fields_and_one_step_loads_it_through_every_layer(live):
    live.apply(flow(live.folder, load={"package_size": 2}))
    deliver(live, "01", "1,4000,rent,100", "2,900,fee,20")
    onward(live)
    lines = "2,900,fee,20.5", "3,0400,tax,7", "4,4000,depreciation,1", "5,4000,rate,0.125"
    red = deliver(live, "02", *lines)
    assert (red["light"], red["remedies"][0]) == ("red", "Widen amount, centre and note in every layer")
    assert 'amount of "file" is int, and has been outgrown' in said(red)
    live.write("in/02.csv", "the next delivery")

    preview = live.ok("remedy", red["request"], 1, "--preview")
    assert "store totals, negated: int -> dec(22,3)" in preview
    assert "destination out, note: char(5) -> char(20)" in preview
    assert "The next request into it runs this first" in preview
    assert "dec(22,3)" not in live.ok("export")

    assert take(live, red, "Widen")["light"] == "green"
    onward(live)
    assert live.query("FROM totals ORDER BY centre") == [
        ("0400", "7.000", "-7.000"),
        ("4000", "101.125", "-101.125"),
        ("900", "20.500", "-20.500"),
    ]
    assert table(live, "centre, note, amount")[::3] == [
        ("4000", "rent", "100.000"),
        ("4000", "depreciation", "1.000"),
    ]


def test_the_stack_is_reposted_and_junk_stays_there(live):
    live.apply(flow(live.folder, load={"on_error": "continue"}))
    green = deliver(
        live, "01", "1,4000,rent,100", "2,A100,fee,2.50", "3,4000,tax,12x", "4,4000,much too long,n/a"
    )
    assert (green["light"], green["remedies"]) == ("green", ["Widen centre and amount in every layer"])
    assert take(live, green, "Widen")["mode"] == "repost"
    assert live.query("SELECT centre, amount FROM postings ORDER BY doc") == [
        ("4000", "100.00"),
        ("A100", "2.50"),
    ]
    assert live.query("SELECT doc FROM inbound__errors ORDER BY doc") == [("3",), ("4",)]
    assert live.show(green["request"])["remedies"] == []


def test_only_a_leading_zero_that_is_new_holds_and_padded_keys_are_not_respelled(live):
    live.apply(flow(live.folder))
    assert deliver(live, "01", "0001,4000,rent,100")["light"] == "green"
    assert deliver(live, "02", "0002,0000004000,rent,0050", "3,4000,,1")["light"] == "green"
    live.apply(flow(live.folder))
    red = deliver(live, "03", "0004,4000,,1", "000A5,4000,,1")
    assert "have doc in their key, and would get second rows" in red["remedies"][0]


def test_a_new_leading_zero_is_held_until_the_code_is_text(live):
    live.apply(flow(live.folder))
    deliver(live, "01", "1,400,rent,100")
    held = deliver(live, "02", "2,0400,rent,5")
    assert (held["light"], held["holds"][0]["id"]) == ("yellow", "GROWTH")
    assert take(live, held, "Make centre char(20)")["light"] == "green"
    assert live.query("SELECT centre FROM postings ORDER BY doc") == [("400",), ("0400",)]


def test_roles_drafts_a_stale_preview_and_a_double_click(live):
    content = flow(live.folder)
    live.apply(content)
    number = deliver(live, "01", "1,4000,rent,0.25")["request"]
    operator, modeller, path = client_of("operator"), client_of("modeller"), f"/monitor/{number}/remedy/"

    def form():
        return {
            "remedy": 1,
            "confirmed": json.loads(live.ok("remedy", number, 1, "--preview", "--json"))["token"],
        }

    stale = form()
    assert stale["confirmed"] in operator.get(path, {"remedy": 1}).text
    assert operator.post(path, stale).status_code == 403
    content["stores"]["totals"]["fields"]["negated"] = "dec(30,4)"
    live.apply(content)
    assert "no longer the one that you saw" in modeller.post(path, stale).text
    assert "dec(21,2)" not in live.ok("export")

    for name in ("postings", "totals"):
        store = catalog.find("stores", name)
        draft = read_draft(store)
        save_draft(
            store, replace(draft, spec=with_value(draft.spec, ("fields", "amount", "label"), "Net")), "mia"
        )
    assert "An operator can now" in modeller.post(path, form(), follow=True).text
    assert live.show(number)["light"] == "red"
    for store in (catalog.find("stores", name) for name in ("postings", "totals")):
        assert store.active.content["fields"]["amount"] == "dec(21,2)"
        assert read_draft(store).spec.content()["fields"]["amount"] == {"type": "dec(21,2)", "label": "Net"}
    assert (
        AuditEvent.objects.filter(user="modeller", detail__startswith="4 objects changed in one step").count()
        == 1
    )

    confirmed = form()
    operator.post(path, confirmed)
    operator.post(path, confirmed)
    assert len(live.wait_for(number)["decisions"]) == 1
    assert live.query("SELECT amount FROM postings") == [("0.25",)]
