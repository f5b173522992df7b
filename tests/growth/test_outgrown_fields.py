"""One step widens what a later file has outgrown, in every layer."""

import json
from dataclasses import replace

import pytest
import xlsxwriter
from django.test import Client

from etlapp.access.models import AuditEvent
from etlapp.modeling import catalog
from etlapp.modeling.drafts import read_draft, save_draft
from etlapp.modeling.locking import locked_catalog
from etlcore.growth.step import with_value
from tests.destinations.dock import sql
from tests.growth.ledger import deliver, flow, onward, said, table, take
from tests.loads.requests.test_remedies import client_of
from tests.support.users import user_with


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
    live.ok("delete", deliver(live, "01", "0001,4000,rent,100")["request"], "--yes")
    assert live.run("inbound")["light"] == "green"
    assert deliver(live, "02", "0002,0000004000,rent,0050", "3,4000,,1")["light"] == "green"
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
        with locked_catalog():
            save_draft(
                store,
                replace(draft, spec=with_value(draft.spec, ("fields", "amount", "label"), "Net")),
                "mia",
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


def direct(source, target, kind="stores", **load):
    rules = {name: name for name in source["fields"]}
    return {
        "sources": {"file": source},
        kind: {"s": {"fields": source["fields"]} | target},
        "transformations": {"t": {"source": "file", "target": "s", "rules": rules}},
        "loads": {"l": {"transformation": "t"} | load},
    }


def test_a_file_that_comes_again_is_still_known_after_its_fields_have_changed_their_kind(live):
    fields = {"account": "numc(4)", "day": "date", "amount": "int"}
    live.apply(direct({"type": "file", "fields": fields}, {"type": "append"}))
    january = "account,day,amount\n0400,2024-01-31,5\n0410,2024-01-30,6\n"
    live.run("l", january)
    red = live.run("l", "account,day,amount\nA400,2024-02-29 14:30,0.5\n")
    assert take(live, red, "Widen account, day and amount")["light"] == "green"
    assert live.run("l", january)["holds"][0]["id"] == "REPEAT"


def test_a_workbook_shows_its_cents_and_its_zeros(live):
    def book(name, centre, amount):
        with xlsxwriter.Workbook(live.folder / name) as file:
            sheet = file.add_worksheet()
            sheet.write_row(0, 0, ["centre", "amount"])
            for column, (value, code) in enumerate([(centre, "0000"), (amount, "#,##0.00")]):
                sheet.write(1, column, value, file.add_format({"num_format": code}))
        return live.run("l", live.folder / name)

    live.apply(
        direct(
            {"type": "file", "fields": {"centre": "int", "amount": "int"}},
            {"type": "cube", "key": ["centre"]},
        )
    )
    book("jan.xlsx", 4000, 1200)
    assert take(live, book("feb.xlsx", 400, 19.49), "Widen")["light"] == "green"
    assert live.query("FROM s ORDER BY 1") == [("0400", "19.49"), ("4000", "1200.00")]


@pytest.mark.parametrize("server", ["postgres", "mariadb"])
def test_a_script_widens_a_snapshot_from_a_table_into_a_table(live, request, server):
    url = request.getfixturevalue(server).new_database()
    sql(
        url,
        "CREATE TABLE erp (id varchar(9), amount decimal(9,3))",
        "INSERT INTO erp VALUES ('9', 1), ('10', 2)",
    )
    source = {
        "type": "sql",
        "connection": "db",
        "table": "erp",
        "fields": {"id": "int", "amount": "dec(3,1)"},
    }
    target = {"type": "sql", "connection": "db", "table": "mart", "key": ["id"]}
    live.apply(
        direct(source, target, "destinations", mode="snapshot") | {"connections": {"db": {"url": url}}}
    )
    assert live.run("l")["light"] == "green"
    sql(url, "DELETE FROM erp WHERE id = '9'", "INSERT INTO erp VALUES ('A1', 1234.567)")
    number = live.run("l")["request"]

    secret = live.ok("token", user_with("ada", "administrator").username, "--name", "job").split()[-1]
    client, path = Client(headers={"Authorization": f"Bearer {secret}"}), f"/api/v1/requests/{number}/remedy"
    preview = client.post(f"{path}/preview", {"remedy": 1}, "application/json").json()
    assert (preview["tables"][0]["is_altered"], len(preview["fields"])) == (True, 4)
    assert preview["tables"][0]["statements"][0].startswith("ALTER TABLE mart ")
    assert client.post(path, {"remedy": 1, "token": "old"}, "application/json").status_code == 409
    assert client.post(path, {"remedy": 1, "token": preview["token"]}, "application/json").status_code == 202
    assert live.wait_for(number)["light"] == "green"
    assert [(key, str(n)) for key, n in sql(url, "SELECT * FROM mart ORDER BY id")] == [
        ("10", "2.000"),
        ("A1", "1234.567"),
    ]


def test_a_code_becomes_a_text_together_with_the_master_data_that_it_looks_up(live):
    content, master = flow(live.folder), {"centre": "int", "area": "char(5)"}
    content["sources"]["list"] = {"type": "file", "fields": master}
    content["stores"]["centres"] = {"type": "standard", "key": ["centre"], "fields": master}
    content["transformations"]["m"] = {"source": "list", "target": "centres", "rules": {n: n for n in master}}
    content["transformations"]["to_postings"]["rules"]["note"] = "LOOKUP(centres.area, centre)"
    content["loads"]["m"] = {"transformation": "m"}
    live.apply(content)
    live.run("m", "centre,area\n4000,North\n")
    red = deliver(live, "01", "1,4000,,1", "2,A410,,2")
    assert take(live, red, "Make centre char(20)")["light"] == "green"
    live.run("m", "centre,area\n0400,South\n400,West\n")
    deliver(live, "02", "3,0400,,4")
    assert live.query("SELECT note FROM postings ORDER BY doc") == [("North",), ("",), ("South",)]


def test_a_new_leading_zero_in_a_dec_holds_unless_it_is_an_amount(live):
    live.apply(
        direct({"type": "file", "fields": dict.fromkeys(["xy", "amount"], "dec(20,2)")}, {"type": "append"})
    )
    january = live.run("l", "xy,amount\n400,5\n")
    assert live.run("l", "xy,amount\n70,0050\n")["light"] == "green"
    held = live.run("l", "xy,amount\n0400,7\n")
    assert (held["light"], "Delete the requests of s" in held["remedies"][0]) == ("yellow", True)
    for number in (january["request"] + 1, january["request"]):
        live.ok("delete", number, "--yes")
    assert take(live, live.wait_for(held["request"]), "Make xy char(20)")["light"] == "green"
    assert live.query("SELECT xy FROM s") == [("0400",)]
