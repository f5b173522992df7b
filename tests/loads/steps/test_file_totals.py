FIELDS = {"doc": "text", "name": "text", "amount": "dec(15,2)"}
RECORDS = "doc,name,amount\nA1,Rent,100\nA2,Power,200\nA3,Water,300\n"


def flow(**store):
    return {
        "sources": {"items": {"type": "file", "fields": FIELDS}},
        "stores": {"ledger": {"fields": FIELDS, **store}},
        "transformations": {"t": {"source": "items", "target": "ledger", "rules": {n: n for n in FIELDS}}},
        "loads": {"l": {"transformation": "t"}},
    }


def test_a_total_is_settled_once_and_then_checks_each_month(live):
    live.apply(flow(type="append"))
    held = live.run("l", RECORDS + "Kokku,EE,600\n")
    assert (held["light"], live.query("SELECT * FROM ledger")) == ("yellow", [])
    naming = held["remedies"].index('"Kokku" labels a total') + 1
    assert live.result("remedy", held["request"], naming)["light"] == "green"
    february = live.run("l", "doc,name,amount\nB1,Rent,1\nB2,Power,2\nB3,Water,4\nKokku,EE,7\n")
    assert february["light"] == "green"
    assert "control total on line 5 (amount 7.00)" in live.ok("show", february["request"])
    assert live.run("l", "doc,name,amount\nC1,Rent,1\nC2,Power,2\nTotal,,4\n")["light"] == "red"
    assert live.query("SELECT count(*), sum(amount) FROM ledger") == [("6", "607.00")]


def test_a_row_with_a_whole_key_is_a_record(live):
    live.apply(flow(type="standard", key=["doc"]))
    assert live.run("l", RECORDS + "A4,,600\n")["light"] == "green"
    assert live.query("SELECT sum(amount) FROM ledger") == [("1200.00",)]
