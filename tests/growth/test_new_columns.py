"""A column that earlier files did not have is told, and one step adds it in every layer."""

import pytest

from etlapp.workbench.forms.field_table import FieldTable, FieldTableField
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow
from etlcore.growth.new_columns import described
from etlcore.messages import MessageError
from tests.growth.ledger import HEADER, deliver, flow, onward, said, table, take
from tests.sources.files.loading import appending, load

pytestmark = pytest.mark.slow


def test_a_new_column_is_told_until_it_is_added_and_then_reaches_every_layer(live):
    live.apply(flow(live.folder))
    assert deliver(live, "01", "1,4000,rent,100,x", header=f"{HEADER},Unused")["remedies"] == []
    header = f"{HEADER},Unused,Project name,Tax amount"
    february = deliver(live, "02", "2,4000,fee,20,x,Alpha,3", header=header)
    march = deliver(live, "03", "3,4000,fee,5,x,Beta,0.95", header=header)
    onward(live)
    assert march["light"] == "green"
    assert 'The column "Project name" is new' in said(march)
    assert "Unused" not in said(march)
    assert "stay without the values" in live.ok("remedy", february["request"], 1, "--preview")
    assert "ALTER TABLE postings ADD COLUMN" in live.ok("remedy", march["request"], 1, "--preview")

    again = take(live, march, "Add the columns")
    assert (again["light"], again["remedies"]) == ("green", [])
    assert live.show(march["request"])["remedies"] == live.show(february["request"])["remedies"] == []
    assert deliver(live, "04", "4,4000,fee,1")["light"] == "green"
    onward(live)
    assert live.query("SELECT Project_name, amount, Tax_amount FROM totals ORDER BY 1") == [
        ("", "121", "0.00"),
        ("Beta", "5", "0.95"),
    ]
    assert table(live, "Project_name, Tax_amount")[1:3] == [(None, None), ("Beta", "0.95")]


@pytest.mark.parametrize("mode", ["delta", "full"])
def test_rows_that_add_up_are_replaced_and_not_doubled(live, mode):
    live.apply(flow(live.folder, store={"type": "append"}, load={"mode": mode}))
    live.run("inbound", f"{HEADER}\n1,4000,rent,100\n")
    february = live.run("inbound", f"{HEADER},project\n2,4000,fee,20,Alpha\n")
    live.run("summing")
    assert "Deletes requests" in live.show(february["request"])["remedies"][0]
    assert take(live, february, "Add the column")["light"] == "green"
    assert live.run("summing")["light"] == "green"
    assert live.query("SELECT project, amount FROM totals ORDER BY 1") == [("", "100"), ("Alpha", "20")]


def test_debits_and_credits_hold_and_an_ignored_column_is_no_news(live):
    live.apply(flow(live.folder))
    deliver(live, "01", "1,4000,rent,100")
    held = deliver(live, "02", "2,4000,fee,20,S", "3,4000,fee,5,H", header=f"{HEADER},S/H")
    assert (held["light"], "tells debits from credits" in said(held)) == ("yellow", True)
    assert take(live, held, "Ignore")["light"] == "green"
    later = deliver(live, "03", "4,4000,fee,20,S", "5,4000,fee,5,H", header=f"{HEADER},S/H")
    assert (later["light"], later["remedies"], "S/H" in said(later)) == ("green", [], False)


def test_a_new_column_holds_if_the_amounts_have_moved_there(live):
    live.apply(flow(live.folder))
    deliver(live, "01", "1,4000,rent,100")
    beside = deliver(live, "02", "2,4000,fee,20,1.50", "3,4000,fee,,2.50", header=f"{HEADER},Freight")
    moved = deliver(live, "03", "4,4000,fee,20,", "5,4000,fee,,2.50", header=f"{HEADER},Credit")
    assert (beside["light"], moved["light"]) == ("green", "yellow")
    assert "has figures just where amount has none" in said(moved)


def test_a_column_that_tells_repeated_keys_apart_joins_the_key(live):
    live.apply(flow(live.folder))
    deliver(live, "01", "1,4000,rent,100")
    held = deliver(live, "02", "2,4000,fee,20,a", "2,4000,fee,5,b", header=f"{HEADER},part")
    assert take(live, held, 'Add the column "part" in every layer, and to the key')["light"] == "green"
    assert live.query("SELECT sum(amount) FROM postings") == [("125",)]


def test_the_whole_file_decides_a_new_columns_type_and_meaning(tmp_path, monkeypatch):
    monkeypatch.setattr("etlcore.growth.new_columns._PREVIEWED_CELLS", 0)
    path = tmp_path / "feb.csv"
    lines = "".join(f"{n},5,1.5,1.5,EUR,S\n" for n in range(1200))
    path.write_text(f"id,amount,tax,fee,ccy,size\n{lines}0,5,open,0.125,USD,H\n")
    plan = Flow.model_validate({"sources": {"f": {"type": "file", "fields": {"id": "int", "amount": "int"}}}})
    columns = described(plan.sources["f"], plan.structure("f"), [path], ["tax", "fee", "ccy", "size"])
    assert [(each.type, each.meaning) for each in columns] == [
        ("text", ""),
        ("dec(21,3)", ""),
        ("text", "has several currencies"),
        ("text", ""),
    ]


def test_a_new_key_of_json_is_a_new_column(live):
    live.apply(flow(live.folder))
    record = '{"doc": 1, "centre": 4000, "note": "a", "amount": 5'
    live.run("inbound", live.write("jan.json", f"[{record}}}]"))
    february = live.run("inbound", live.write("feb.json", f'[{record}, "due date": "2024-02-29"}}]'))
    assert take(live, february, 'Add the column "due date"')["light"] == "green"
    assert live.query("SELECT due_date + 1 FROM postings") == [("2024-03-01",)]


def test_either_name_is_read_and_a_field_is_left_empty_only_once_its_rivals_are_ignored(live):
    live.apply(flow(live.folder, load={"mode": "full"}))
    (live.folder / "in").mkdir()
    live.write("in/01.csv", f"{HEADER},Unused\n1,4000,rent,100,x\n")
    red = deliver(live, "02", "2,4000,fee,20,x,y", header="doc,centre,note,Amount EUR,Unused,Team")
    assert not [each for each in red["remedies"] if "empty" in each or "Unused" in each]
    assert take(live, red, 'Read amount from the column "Amount EUR"')["light"] == "green"
    assert live.query("SELECT sum(amount) FROM postings") == [("120",)]

    red = live.run("inbound", "doc,centre,amount,clerk\n3,4000,1,Ann\n")
    assert [each.split()[0] for each in red["remedies"]] == ["Read", "Ignore"]
    take(live, red, "Ignore")
    assert take(live, live.show(red["request"]), "Leave note empty")["light"] == "green"

    held = live.run("inbound", "doc,centre,amount,Text\n4,4000,1,tax\n")
    assert (held["light"], held["holds"][0]["id"]) == ("yellow", "GROWTH")
    assert take(live, held, 'Read note from the column "Text"')["light"] == "green"
    assert live.query("SELECT note FROM postings WHERE doc = 4") == [("tax",)]
    held = live.run("inbound", "doc,centre,amount,Site\n5,4000,1,Ulm\n")
    assert take(live, held, "Ignore")["light"] == "green"


@pytest.mark.parametrize(
    ("name", "old", "new", "both"),
    [
        ("f.csv", "Title\nid;net\n1;5\n", "Title\nid;Net EUR\n1;5\nid;Net EUR\n", "id;net;Net EUR\n1;5;6\n"),
        (
            "f.json",
            '[{"id": 1, "net": 5}]',
            '[{"id": 1, "net eur": 5}]',
            '[{"id": 1, "net": 5, "NET_EUR": 6}]',
        ),
    ],
)
def test_a_file_with_two_names_of_a_field_is_not_guessed_at(tmp_path, name, old, new, both):
    path, fields = tmp_path / name, {"id": "int", "net": {"type": "int", "other_columns": ["Net EUR"]}}
    for text in (old, new):
        path.write_text(text)
        assert load(path, fields).rows == [(1, 5)]
    path.write_text(both)
    with pytest.raises(MessageError, match="has both") as raised:
        load(path, fields)
    chosen = [fields | {"net": fields["net"] | {r.path[-1]: r.value}} for r in raised.value.message.remedies]
    assert [load(path, each).rows for each in chosen] == [[(1, 6)], [(1, 5)]]


def test_fixed_width_text_tells_of_the_heading_over_an_optional_field(tmp_path):
    (path := tmp_path / "f.txt").write_text("id  Net fee\n1         5\n")
    fee = {"type": "int", "position": "5-11", "optional": True}
    fields = {"id": {"type": "int", "position": "1-4"}, "charge": fee}
    assert [each.others for each in load(path, fields).log.headers.values()] == [["Net fee"]]
    assert load(path, fields | {"charge": fee | {"other_columns": "Net fee"}}).rows == [(1, 5)]


def test_the_form_keeps_a_columns_other_names():
    table = FieldTable({"net": FieldSpec(type="int", other_columns=('Net; "EUR"', "Betrag"))})
    form = FieldTableField(for_files=True)
    assert form.to_python(form.prepare_value(table)) == table


def test_a_green_request_stays_if_its_file_would_fail_with_the_new_field(live):
    live.apply(flow(live.folder, store={"type": "append"}, load={"mode": "full"}))
    live.run("inbound", f"{HEADER}\n1,4000,rent,100\n")
    february = live.run(
        "inbound", f"{HEADER},Freight\n2,4000,a,20,1\n3,4000,b,7,2\n4,4000,c,3,4\nTotal,,,30,8\n"
    )
    assert "It has 8.00 for Freight" in live.ok("remedy", february["request"], 1, "--preview")
    assert take(live, february, "Add the column")["light"] == "green"
    assert live.query("SELECT sum(amount), count(Freight) FROM postings") == [("130", "0")]
    assert live.show(february["request"])["remedies"] == []


def test_a_known_column_in_the_place_of_an_optional_one_is_held_once(live):
    fields = {"doc": "int", "fee": {"type": "int", "optional": True}}
    live.apply(appending(fields))
    assert live.run("l", "doc,Charge,Unused\n1,5,x\n")["light"] == "green"
    assert live.run("l", "doc,fee,Fee USD,Unused\n2,6,7,x\n")["light"] == "green"
    held = live.run("l", "doc,Fee USD,Unused\n3,8,x\n")
    assert (held["light"], take(live, held, 'Ignore the column "Fee USD"')["light"]) == ("yellow", "green")
    held = live.run("l", "doc,Charge,Fee USD,Unused\n4,9,1,x\n")
    assert (held["light"], len(held["remedies"])) == ("yellow", 2)
    assert take(live, held, 'Read fee from the column "Charge"')["light"] == "green"
    assert live.query("SELECT sum(fee) FROM s") == [("15",)]
