"""What a source says about its cells holds for the entries of its error stack."""

from etlapp.loads.requests.edits import edit_row
from tests.support import stacks

FIELDS = {"id": "int", "day": "date", "amount": "dec(15,3)"}


def flow(fields=None, rule="amount", **source):
    content = stacks.flow(stacks.OVERWRITING | {"amount": rule}, store={"fields": FIELDS})
    content["sources"]["postings"] = {"type": "file", "decimal": ",", "fields": fields or FIELDS} | source
    return content


def book(live):
    return live.query("SELECT id, day, amount FROM book ORDER BY id")


def test_an_entry_keeps_its_fields_notation_through_a_renaming_and_a_change(live):
    live.apply(flow(FIELDS | {"amount": {"type": "dec(15,3)", "decimal": "."}}, century_start=1900))
    live.run("post", "id;day;amount\nx;02.03.49;1.000\n2;02.03.49;bad\n")
    live.apply(flow({"id": "int", "day": "date", "net": "dec(15,3)"}, rule="net"))
    assert "net with a decimal point" in stacks.entries(live)[0]["notation"]
    live.ok("errors", "post", "--where", "id=x", "--set", "id=1")
    live.ok("errors", "post", "--where", "id=2", "--set", "net=2.500")
    stacks.repost(live)
    assert book(live) == [("1", "1949-03-02", "1.000"), ("2", "1949-03-02", "2.500")]


def test_the_settings_that_a_rejection_names_let_it_be_reposted(live):
    live.apply(flow())
    live.run("post", "id;day;amount\n1;02.03.49;k.A.\n2;12.31.2024;900.25\n")
    own = {
        "day": {"type": "date", "date_format": "MM.DD.YYYY"},
        "amount": {"type": "dec(15,3)", "decimal": "."},
    }
    live.apply(flow(FIELDS | own, empty_values=["k.A."], century_start=1900))
    stacks.repost(live)
    assert book(live) == [("1", "1949-03-02", ""), ("2", "2024-12-31", "900.250")]


def test_a_row_is_edited_under_a_key_that_no_file_would_bring(live):
    live.apply({"stores": {"codes": {"type": "standard", "key": ["code"], "fields": {"code": "text"}}}})
    for code in ("4.00638E+12", '="0001"'):
        live.wait_for(edit_row("codes", {"code": code}, "tester").pk)
    assert sorted(live.query("SELECT code FROM codes")) == [("4.00638E+12",), ('="0001"',)]


def test_stored_keys_lose_their_guards_and_the_padding_inside(live):
    fields = {"id": "char(10)", "day": "int", "amount": "dec(15,2)"}
    live.apply(stacks.flow(source={"fields": fields, "record_mode": ""}, store={"fields": fields}))
    for code in ('="A  "', '="B  "'):
        live.wait_for(edit_row("book", {"id": code, "day": "1"}, "tester").pk)
    held = live.run("post", 'id,day,amount\n="A  ",2,\n')
    assert live.result("remedy", held["request"], 1)["light"] == "green"
    assert live.query("SELECT id, day FROM book ORDER BY id") == [("A", "2"), ("B", "1")]
