"""The remedies of text files, taken through real requests."""


def flow(fields, **settings):
    types = {name: spec if isinstance(spec, str) else spec["type"] for name, spec in fields.items()}
    return {
        "sources": {"items": {"type": "file", "fields": fields, **settings}},
        "stores": {"ledger": {"type": "append", "fields": types}},
        "transformations": {"t": {"source": "items", "target": "ledger", "rules": {n: n for n in fields}}},
        "loads": {"l": {"transformation": "t", "on_error": "continue"}},
    }


def test_a_missing_column_and_stray_quotes_are_each_settled_by_a_remedy(live):
    live.apply(flow({"doc": "int", "name": "text", "unit": "text"}))
    red = live.run("l", 'doc,name\n1,"Pipe\n2,Nut\n3,Rod 5"\n')
    held = live.result("remedy", red["request"], 1)
    assert (red["light"], held["light"], live.query("SELECT * FROM ledger")) == ("red", "yellow", [])
    assert live.result("remedy", red["request"], 3)["light"] == "green"
    assert live.query("SELECT name FROM ledger ORDER BY doc") == [('"Pipe',), ("Nut",), ('Rod 5"',)]


def test_a_column_beside_a_number_is_settled_by_giving_it_a_field(live):
    live.apply(flow({"n": {"type": "int", "position": "1-4"}}, header=False))
    held = live.run("l", "  121000\n34502000\n")
    assert (held["light"], live.result("remedy", held["request"], 2)["light"]) == ("yellow", "green")
    assert live.query("SELECT sum(n) FROM ledger") == [("3462",)]
    assert live.run("l", "   121000\n134502000\n")["light"] == "yellow"


def test_a_file_is_held_for_a_line_end_that_the_green_ones_had(live):
    live.apply(flow({"doc": "int", "net": "dec(9,2)"}))
    for month in (1, 2, 3):
        assert live.run("l", f"doc,net\n{month}1,7\n{month}2,3.25\n")["light"] == "green"
    cut = live.write("cut.csv", "doc,net\n3,12.5\n4,41")
    assert "may be cut off" in live.command("run", "l", "--simulate", "--file", cut).stdout
    held = live.run("l", cut)
    assert (held["light"], live.query("SELECT count(*) FROM ledger")) == ("yellow", [("6",)])
    assert live.decide(held["request"], "green")["light"] == "green"
    assert live.run("l", "doc,net\n5,2.5\n6,9")["light"] == "green"
