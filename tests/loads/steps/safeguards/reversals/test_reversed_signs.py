"""Before images take back what was added, from a source that brings its own and through an append store."""

import sqlite3
from contextlib import closing

import pytest

from tests.admin.test_housekeeping import clean_up_after
from tests.databases.other import Other
from tests.support.stacks import csv, warnings
from tests.transform.bench import routine

FIELDS = {"id": "int", "year": "int", "qty": "int", "amount": "dec(15,2)"}
RESULTS = {"value": "qty * amount", "debit": "IF(amount > 0, amount, 0)", "size": "ABS(amount)", "n": "1"}
NUMBERS = dict.fromkeys(RESULTS, "dec(15,2)")
CUBE = {"type": "cube", "key": ["year"], "fields": {"year": "int"} | NUMBERS}


def copies(names):
    return {name: name for name in names}


def flow(stores, **steps):
    """Each step is a delta load's source and rules, under the name of its target."""
    return {
        "sources": {"file": {"type": "file", "record_mode": "mode", "fields": FIELDS | {"mode": "char(1)"}}},
        "stores": stores,
        "transformations": {
            f"to_{name}": {"source": source, "target": name, "rules": rules}
            for name, (source, rules) in steps.items()
        },
        "loads": {f"load_{name}": {"transformation": f"to_{name}", "mode": "delta"} for name in steps},
    }


def run(live, content, *rows):
    text = csv(*rows, header="id,year,qty,amount,mode")
    for name, spec in content["transformations"].items():
        request = live.run(name.replace("to_", "load_"), text if spec["source"] == "file" else None)
        assert request["light"] == "green", request["messages"]


def totals(live, cube):
    return [
        list(row) for row in live.query(f"SELECT year, value::INT, debit::INT, size::INT, n::INT FROM {cube}")
    ]


def test_a_stores_changes_add_up_in_appended_rows_and_behind_them(live):
    worked_out = {"id": "int", "year": "int"} | NUMBERS
    rules = {"year": "year"} | RESULTS
    stores = {
        "docs": {"type": "standard", "key": ["id"], "fields": FIELDS},
        "early": {"type": "append", "fields": worked_out},
        "years": {"type": "standard", "key": ["id", "year"], "fields": FIELDS},
        "plain": {"type": "append", "fields": FIELDS},
    }
    content = flow(
        stores | {"summed": CUBE, "late": CUBE},
        docs=("file", copies(FIELDS)),
        early=("docs", rules | {"id": "id"}),
        summed=("early", copies(CUBE["fields"])),
        years=("docs", copies(FIELDS)),
        plain=("docs", copies(FIELDS)),
        late=("plain", rules),
        hub=("docs", rules | {"id": "id"}),
    )
    table = {"type": "sql", "connection": "out", "table": "hub", "fields": worked_out}
    live.apply(content | {"connections": {"out": "sqlite:///out.db"}, "destinations": {"hub": table}})
    run(live, content, (1, 2026, 2, 10), (2, 2026, 1, 5))
    del content["transformations"]["to_hub"]
    run(live, content, (1, 2026, 3, 10), (2, "", "", "", "D"))
    assert [row[0] for row in live.query("SELECT id FROM years")] == ["1"]
    held = live.run("load_hub")
    assert warnings(held) == [("WATCH", 16)]
    assert live.result("remedy", held["request"], 1)["light"] == "green"
    assert totals(live, "summed") == totals(live, "late") == [["2026", "30", "10", "10", "1"]]
    with closing(sqlite3.connect(live.folder / "out.db")) as database:
        sums = database.execute(
            "SELECT id, year, sum(value), sum(debit), sum(size), sum(n) FROM hub GROUP BY 1, 2"
        )
        assert sums.fetchall() == [(1, 2026, 30, 10, 10, 1), (2, 2026, 0, 0, 0, 0)]


def test_a_files_own_images_add_up_directly_and_through_an_append_store(live):
    rules = {"year": "year"} | RESULTS | {"value": "amount"}
    content = flow(
        {"direct": CUBE, "kept": {"type": "append", "fields": CUBE["fields"]}, "summed": CUBE},
        direct=("file", rules),
        kept=("file", rules),
        summed=("kept", copies(rules)),
    )
    live.apply(content)
    run(live, content, (1, 2026, 1, 10, "N"), (2, 2026, 1, -4, "N"))
    run(live, content, (1, 2026, -1, -10, "X"), (1, 2026, 1, 15), (2, 2026, -1, 4, "R"))
    assert totals(live, "direct") == totals(live, "summed") == [["2026", "15", "15", "15", "1"]]


def test_a_sum_whose_signs_cannot_be_known_is_held_unless_it_cancels(live):
    sign = "IF(mode = 'X', -1, 1)"
    rules = {"year": "year", "value": "qty * amount", "size": "ABS(qty * amount)", "n": sign}
    content = flow({"direct": CUBE}, direct=("file", rules))
    live.apply(content)
    run(live, content, (1, 2026, 2, 10))
    change = (1, 2026, -2, 10, "X"), (1, 2026, 3, 10)
    held = live.run("load_direct", csv(*change, header="id,year,qty,amount,mode"))
    assert (warnings(held), "added to size" in held["holds"][0]["cause"]) == ([("WATCH", 5)], True)
    live.decide(held["request"], "red")
    rules["size"] += f" * {sign}"
    live.apply(content)
    run(live, content, *change)
    assert [list(row) for row in live.query("SELECT value::INT, size::INT, n::INT FROM direct")] == [
        ["30", "30", "1"]
    ]


def test_a_sum_is_held_if_the_way_into_its_append_store_has_lost_the_sign(live):
    rules = {"year": "year", "size": "ABS(qty * amount)"}
    stores = {"kept": {"type": "append", "fields": CUBE["fields"]}, "summed": CUBE}
    content = flow(stores, kept=("file", rules), summed=("kept", copies(rules)))
    live.apply(content)
    run(live, content, (1, 2026, 2, 10))
    change = (1, 2026, -2, 10, "X"), (1, 2026, 3, 10)
    brought = live.run("load_kept", csv(*change, header="id,year,qty,amount,mode"))
    held = live.run("load_summed")
    assert warnings(held) == [("WATCH", 5)]
    live.decide(held["request"], "red")
    live.ok("delete", brought["request"], "--yes")
    rules["size"] += " * IF(mode = 'X', -1, 1)"
    live.apply(content)
    run(live, content, *change)
    assert live.query("SELECT size::INT FROM summed")[0][0] == "30"


def test_an_amount_that_is_appended_as_text_keeps_the_sign_of_its_image(live):
    docs = {"type": "standard", "key": ["id"], "fields": FIELDS}
    stores = {"docs": docs, "kept": {"type": "append", "fields": {"qty": "int", "text": "char(20)"}}}
    content = flow(
        stores, docs=("file", copies(FIELDS)), kept=("docs", {"qty": "qty", "text": "amount & ''"})
    )
    live.apply(content)
    run(live, content, (1, 2026, 2, 10))
    run(live, content, (1, 2026, 3, 15))
    assert list(live.query("SELECT sum(qty), sum(text::DOUBLE)::INT FROM kept")[0]) == ["3", "15"]


@pytest.mark.parametrize("knows_the_record", [True, False])
def test_a_price_that_its_source_does_not_negate_is_held_once(live, knows_the_record):
    content = flow({"direct": CUBE}, direct=("file", {"year": "year", "value": "amount", "n": "qty"}))
    live.apply(content)
    run(live, content, (1, 2026, 2, 10) if knows_the_record else (2, 2026, 1, 7))
    change = (1, 2026, -2, 10, "X"), (1, 2026, 3, 12)
    held = live.run("load_direct", csv(*change, header="id,year,qty,amount,mode"))
    assert (warnings(held), held["remedies"][0]) == ([("WATCH", 5)], "Take amount of file to keep its sign")
    assert live.result("remedy", held["request"], 1)["light"] == "green"
    run(live, content, (1, 2026, -3, 12, "X"), (1, 2026, 4, 13))
    expected = ("13", "4") if knows_the_record else ("10", "3")
    assert live.query("SELECT value::INT, n::INT FROM direct") == [expected]


def test_a_corrected_sign_is_no_kept_sign_but_a_product_of_two_negated_numbers_is(live):
    content = flow({"direct": CUBE}, direct=("file", {"year": "year", "value": "qty * amount"}))
    live.apply(content)
    run(live, content, (1, 2026, 2, -10), (2, 2026, 5, 7))
    run(live, content, (1, 2026, 2, 10, "X"), (1, 2026, 2, 10))
    assert live.query("SELECT value::INT FROM direct") == [("55",)]
    held = live.run("load_direct", csv((2, 2026, -5, -7, "R"), header="id,year,qty,amount,mode"))
    assert warnings(held) == [("WATCH", 5)]


@pytest.mark.parametrize("is_appended", [False, True])
def test_one_reversal_that_keeps_its_sign_among_many_that_do_not_is_held(live, is_appended):
    stores, rules = {"summed": CUBE}, {"year": "year", "value": "amount"}
    if is_appended:
        stores["kept"] = {"type": "append", "fields": FIELDS}
        live.apply(content := flow(stores, kept=("file", copies(FIELDS)), summed=("kept", rules)))
    else:
        live.apply(content := flow(stores, summed=("file", rules)))
    run(live, content, *((key, 2026, 1, key) for key in range(1, 601)))
    change = [(key, 2026, -1, key if key == 590 else -key, "R") for key in range(1, 601)]
    held = live.run(next(iter(content["loads"])), csv(*change, header="id,year,qty,amount,mode"))
    held = live.run("load_summed") if is_appended else held
    assert [(hold["id"], hold["number"], hold["count"]) for hold in held["holds"]] == [("WATCH", 5, 1)]
    assert "got 590.00 from a record, and gets 590.00" in held["holds"][0]["examples"][0]


def test_the_reversal_of_an_expired_credit_is_not_taken_for_that_of_a_like_debit(live):
    live.apply(content := flow({"direct": CUBE}, direct=("file", {"year": "year", "value": "amount"})))
    run(live, content, (1, 2026, 1, -10))
    clean_up_after(live, 400)
    run(live, content, (2, 2026, 1, 10), (3, 2026, 1, 3), (4, 2026, 1, 4))
    run(live, content, (1, 2026, -1, 10, "R"), (3, 2026, -1, -3, "R"), (4, 2026, -1, -4, "R"))
    assert live.query("SELECT value::INT FROM direct") == [("10",)]


def behind_code(kind, expression):
    """A standard store, and rules from it whose routine of that kind gives `size`."""
    docs = {"type": "standard", "key": ["id"], "fields": FIELDS}
    fields = {"region": "char(2)", "size": "dec(15,2)"}
    rules = {"region": "'EU'", "size": "amount"}
    if kind == "rule":
        rules["size"] = {"routine": routine(kind, "v = source_fields.amount", f"return {expression}")}
    stores = {
        "docs": docs,
        "kept": {"type": "append", "fields": fields},
        "summed": {"type": "cube", "key": ["region"], "fields": fields},
    }
    steps = {"docs": ("file", copies(FIELDS)), "kept": ("docs", rules), "summed": ("kept", copies(fields))}
    content = flow(stores, **steps)
    result = f"return rows.assign(region='EU', size={expression})[['RECORD', 'region', 'size']]"
    if kind == "start_routine":
        result = f"return rows.assign(amount={expression})"
    if kind != "rule":
        column = "size" if kind == "end_routine" else "amount"
        content["transformations"]["to_kept"][kind] = routine(kind, f"v = rows['{column}']", result)
    if kind == "expert_routine":
        del content["transformations"]["to_kept"]["rules"]
    return content


@pytest.mark.parametrize(
    ("kind", "expression", "outcome"),
    [
        ("rule", "abs(v)", "15"),
        ("start_routine", "abs(v)", "15"),
        ("end_routine", "v * 2", "30"),
        ("end_routine", "abs(v)", "15"),
        ("expert_routine", "v.where(v > 0, 0)", "15"),
    ],
)
def test_a_routine_that_loses_the_sign_before_an_append_store_is_taken_back(live, kind, expression, outcome):
    live.apply(content := behind_code(kind, expression))
    run(live, content, (1, 2026, 2, 10))
    live.run("load_docs", csv((1, 2026, 2, 15), header="id,year,qty,amount,mode"))
    assert [live.run(load)["light"] for load in ("load_kept", "load_summed")] == ["green", "green"]
    assert live.query("SELECT size::INT FROM summed") == [(outcome,)]


@pytest.mark.parametrize(("expression", "sizes"), [("abs(v)", [10, -10, 15]), ("7", [7, -7, 7])])
def test_a_table_without_a_key_gets_no_amount_that_has_lost_its_sign(live, expression, sizes):
    content = behind_code("expert_routine", expression)
    fields = content["stores"].pop("kept")["fields"]
    del content["transformations"]["to_summed"], content["loads"]["load_summed"]
    content["destinations"] = {"kept": {"type": "sql", "connection": "out", "table": "t", "fields": fields}}
    live.apply(content | {"connections": {"out": "sqlite:///out.db"}})
    run(live, content, (1, 2026, 2, 10))
    live.run("load_docs", csv((1, 2026, 2, 15), header="id,year,qty,amount,mode"))
    assert live.run("load_kept")["light"] == "green"
    with Other(f"sqlite:///{live.folder / 'out.db'}") as out:
        assert [size for (size,) in out("SELECT 0 + size FROM t ORDER BY rowid")] == sizes
