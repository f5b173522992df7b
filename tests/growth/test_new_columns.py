"""A column that earlier files did not have is told, and one step adds it in every layer."""

import pytest

from etlcore.definitions.flow import Flow
from etlcore.growth.new_columns import described
from tests.growth.ledger import HEADER, deliver, flow, onward, said, table, take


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


def test_a_renamed_column_is_read_under_its_new_name(live):
    live.apply(flow(live.folder))
    deliver(live, "01", "1,4000,rent,100,x", header=f"{HEADER},Unused")
    red = deliver(live, "02", "2,4000,fee,20,x", header="doc,centre,note,Betrag,Unused")
    assert take(live, red, 'Read amount from the column "Betrag"')["light"] == "green"
    assert live.query("SELECT sum(amount) FROM postings") == [("120",)]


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
