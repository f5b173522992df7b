"""A delta from a store reworks the records whose looked-up values have changed."""

import json
from datetime import timedelta

import pytest
from django.db.models import F

from etlapp.loads.models import Contributions, LoadRequest
from tests.support.documents import (
    CUBE,
    JOURNAL,
    REGION,
    ROWS,
    causes,
    fetch,
    flow,
    green,
    headers,
    items,
    start,
    totals,
)

BY_KEY = {
    "formula": {},
    "field routine": {
        "rules": {
            "region": {"routine": 'def rule(s, ctx):\n    return ctx.lookup("headers", "region", s.doc)'}
        }
    },
    "matching": {
        "expert_routine": """
            def expert_routine(source_package, ctx):
                found = ctx.read("headers", matching=source_package[["doc"]], columns=["doc", "region"])
                return source_package.merge(found, on="doc", how="left")[["region", "amount", "RECORD"]]
        """
    },
}
BY_SQL = {"sql": "SELECT region, amount, RECORD FROM source_package LEFT JOIN headers USING (doc)"}


@pytest.mark.parametrize("way", BY_KEY)
def test_a_changed_header_reworks_only_its_items(live, way):
    start(live, **BY_KEY[way])
    headers(live, "1,AP", "2,US,a")
    assert fetch(live)["records"]["read"] == 2
    assert totals(live) == {"AP": 30, "US": 70}
    assert fetch(live)["records"]["read"] == 0


def test_an_sql_routine_is_followed_and_a_miss_finds_its_row_later(live):
    start(live, expert_routine=BY_SQL)
    items(live, "3,1,5")
    fetch(live)
    assert totals(live) == {"EU": 30, "US": 70, "": 5}
    headers(live, "3,US", "1,,,D")
    fetch(live)
    assert totals(live) == {"": 30, "US": 75}


@pytest.mark.parametrize(("remedy", "after"), [(1, {"AP": 30, "US": 70}), (2, {"EU": 30, "US": 70})])
def test_the_first_restatement_is_held_until_the_load_says_what_it_wants(live, remedy, after):
    start(live, load={"lookups": None})
    headers(live, "1,EU,a", "9,AP")
    fetch(live)
    headers(live, "1,AP")
    held = live.run("onward")
    assert (causes(held), totals(live)) == ([("LOOKUP", 3)], {"EU": 30, "US": 70})
    green(live.result("remedy", held["request"], remedy))
    assert totals(live) == after
    headers(live, "2,AP")
    fetch(live)


@pytest.mark.parametrize("target", [CUBE, ROWS, JOURNAL], ids=lambda each: each["type"])
def test_history_stays_as_loaded_and_a_change_takes_back_what_was_booked(live, target):
    start(live, target, load={"lookups": "as_loaded"})
    headers(live, "1,AP")
    items(live, "1,1,11")
    fetch(live)
    assert totals(live) == {"EU": 20, "AP": 11, "US": 70}
    live.apply(flow(target))
    fetch(live)
    assert totals(live) == {"AP": 31, "US": 70}


def test_deleting_a_request_of_the_headers_is_followed(live):
    start(live)
    wrong = headers(live, "1,AP")
    fetch(live)
    live.ok("delete", wrong)
    fetch(live)
    assert totals(live) == {"EU": 30, "US": 70}


def test_a_reworked_record_keeps_its_day_and_its_request(live):
    target = ROWS | {"fields": ROWS["fields"] | {"day": "date", "number": "int"}}
    rules = {"day": "TODAY()", "number": {"routine": "def rule(s, ctx):\n    return ctx.request"}}
    first = start(live, target, rules)["request"]
    LoadRequest.objects.update(started_at=F("started_at") - timedelta(days=3))
    then = str(LoadRequest.objects.get(pk=first).started_at.date())
    items(live, "1,2,21")
    second = fetch(live)
    headers(live, "1,AP")
    fetch(live)
    assert live.query("SELECT region, day, number FROM report WHERE doc = '1' ORDER BY pos") == [
        ("AP", then, str(first)),
        ("AP", second["started_at"][:10], str(second["request"])),
    ]


def test_a_reworked_record_keeps_its_place_among_other_loads_writes(live):
    definitions = flow(ROWS)
    definitions["sources"]["fixes"] = {
        "type": "file",
        "fields": dict.fromkeys(("doc", "pos", "region"), "char(2)"),
    }
    rules = {name: name for name in ("doc", "pos", "region")}
    definitions["transformations"]["fix"] = {"source": "fixes", "target": "report", "rules": rules}
    definitions["loads"]["fix"] = {"transformation": "fix"}
    start(live, definitions)
    fix = green(live.run("fix", "doc,pos,region\n1,1,XX\n"))["request"]
    headers(live, "1,AP")
    fetch(live)
    assert totals(live) == {"XX": 10, "AP": 20, "US": 70}
    green(live.result("rebuild", "onward"))
    assert totals(live) == {"XX": 10, "AP": 20, "US": 70}
    green(live.result("undo", fix, "--reason", "Not needed"))
    assert totals(live) == {"AP": 30, "US": 70}


@pytest.mark.parametrize("source", ["standard", "append"])
def test_a_reworked_record_keeps_its_correction_and_a_discarded_one_stays_out(live, source):
    rules = {"amount": "amount * 100 / (amount - 13) / 100 * (amount - 13)"}
    start(live, CUBE, rules, {"on_error": "continue"}, source)
    items(live, "1,3,13", "1,4,13")
    assert fetch(live)["records"]["rejected"] == 2
    first, second = (entry["id"] for entry in json.loads(live.ok("errors", "onward", "--json"))["entries"])
    live.ok("errors", "onward", first, "--set", "amount=14")
    live.ok("errors", "onward", second, "--discard", "--reason", "No such item")
    green(live.result("repost", "onward"))
    headers(live, "1,AP")
    assert fetch(live)["records"]["rejected"] == 0
    assert totals(live) == {"AP": 44, "US": 70}
    green(live.result("rebuild", "onward"))
    assert totals(live) == {"AP": 44, "US": 70}


def test_a_rejected_miss_is_loaded_once_its_row_has_come(live):
    rules = {"region": {"formula": "LOOKUP(headers.region, doc)", "on_miss": "reject"}}
    start(live, CUBE, rules, {"on_error": "continue"})
    items(live, "3,1,5")
    fetch(live)
    headers(live, "3,US")
    fetch(live)
    assert (totals(live), live.query("FROM onward__errors")) == ({"EU": 30, "US": 75}, [])


def test_a_read_of_the_own_target_is_not_followed_and_a_rework_sees_it_as_it_was(live):
    target = ROWS | {"fields": ROWS["fields"] | {"loads": "int"}}
    start(live, target, {"loads": "IF(IS_INITIAL(LOOKUP(report.loads, doc, pos)), 1, 2)"})
    assert fetch(live)["records"]["read"] == 0
    headers(live, "2,AP")
    fetch(live)
    assert live.query("SELECT region, loads FROM report WHERE doc = '2'") == [("AP", "1")]
    assert "its own target" in live.refused("rebuild", "onward")


def test_a_file_is_not_reworked_but_gets_the_reversal_of_what_it_was_sent(live):
    target = {
        "type": "file",
        "path": "out-{request}.csv",
        "record_mode_column": "mode",
        "fields": ROWS["fields"],
    }
    start(live, target)
    headers(live, "1,AP")
    items(live, "1,1,11")
    number = fetch(live)["request"]
    [file] = live.folder.glob(f"out-*{number}.csv")
    assert file.read_text().splitlines()[1:] == ["1,1,-10.00,EU,X", "1,1,11.00,AP,"]
    assert live.command("status").returncode == 1


def test_many_deltas_keep_few_files_and_lose_no_record(live, monkeypatch):
    monkeypatch.setattr("etlapp.loads.contributions.keeping.MOST_SEGMENTS", 2)
    start(live)
    for amount in range(1, 6):
        items(live, f"2,1,{amount}", f"1,{amount + 2},1")
        fetch(live)
    assert Contributions.objects.latest("request").since < LoadRequest.objects.latest("pk").pk or (
        Contributions.objects.filter(since=0).count() > 1
    )
    headers(live, "1,AP", "2,EU")
    assert fetch(live)["records"]["read"] == 8
    assert totals(live) == {"AP": 35, "EU": 5}


def test_kept_history_is_not_restated_for_a_change_that_may_not_concern_it(live):
    def times(factor):
        joined = (
            "SELECT p.* REPLACE (h.region AS region) FROM result_package p JOIN headers h ON h.doc = p.region"
        )
        return flow(rules={"region": "doc", "amount": f"amount * {factor}"}, end_routine={"sql": joined})

    start(live, times(1))
    live.apply(times(2))
    live.ok("rebuild", "onward", "--keep", "--reason", "From March")
    headers(live, "9,AP")
    held = live.run("onward")
    assert causes(held) == [("LOOKUP", 4)]
    green(live.decide(held["request"], "green"))
    headers(live, "1,AP")
    fetch(live)
    assert totals(live) == {"AP": 60, "US": 140}


@pytest.mark.parametrize(("lookups", "due"), [("follow", {"AP": 20}), ("as_loaded", {"EU": 20})])
def test_a_header_changes_between_a_full_load_and_the_init_without_data(live, lookups, due):
    definitions = flow(load={"lookups": lookups})
    definitions["loads"]["full"] = {"transformation": "onward"}
    live.apply(definitions)
    headers(live, "1,EU")
    items(live, "1,1,10", "1,2,20")
    green(live.run("full"))
    headers(live, "1,AP")
    live.ok("run", "onward", "--no-data")
    items(live, "1,1,,D")
    fetch(live)
    assert totals(live) == due


def test_a_header_changes_before_the_pointer_is_set_anew_without_data(live):
    start(live, ROWS)
    headers(live, "1,AP")
    live.ok("pointer", "onward", "--reset", "--yes")
    live.ok("run", "onward", "--no-data")
    fetch(live)
    assert totals(live) == {"AP": 30, "US": 70}


def test_a_store_that_is_no_longer_fed_from_the_target_is_caught_up_with(live):
    def feeding(store):
        definitions = flow()
        definitions["stores"]["other"] = definitions["stores"]["headers"]
        back = {"source": "report", "target": store, "rules": {"doc": "region"}}
        definitions["transformations"]["back"] = back
        definitions["loads"]["back"] = {"transformation": "back", "mode": "snapshot"}
        return definitions

    start(live, feeding("headers"))
    headers(live, "1,AP")
    fetch(live)
    assert totals(live) == {"EU": 30, "US": 70}
    live.apply(feeding("other"))
    fetch(live)
    assert totals(live) == {"AP": 30, "US": 70}


@pytest.mark.parametrize("semantic_key", [None, ["doc"]])
def test_records_that_meet_through_a_looked_up_value_are_reworked_together(live, semantic_key):
    halving = """
        def end_routine(result_package, ctx):
            total = result_package.groupby("region").amount.transform("sum")
            result_package.loc[total > 90, "amount"] *= 0.5
    """
    start(live, load={"semantic_key": semantic_key}, end_routine=halving)
    headers(live, "2,EU")
    fetch(live)
    assert totals(live) == {"EU": 50}


@pytest.mark.parametrize("way", ["formula", "key", "target"])
def test_a_wider_field_that_spells_a_value_otherwise_marks_the_load_and_spoils_no_reversal(live, way):
    def with_type(kind):
        region = {"formula": "LOOKUP(headers.note, doc)", "key": REGION, "target": "doc"}[way]
        definitions = flow(CUBE | {"fields": CUBE["fields"] | {"region": "char(4)"}}, {"region": region})
        store, field = {
            "formula": ("headers", "note"),
            "key": ("items", "doc"),
            "target": ("report", "region"),
        }[way]
        definitions["stores"][store]["fields"] = definitions["stores"][store]["fields"] | {field: kind}
        return definitions

    live.apply(with_type("numc(2)"))
    headers(live, "01,EU,7")
    items(live, "1,1,10")
    fetch(live)
    live.apply(with_type("char(2)" if way == "target" else "numc(3)"))
    assert "onward is out of date" in live.command("status").stdout
    items(live, "1,1,,D")
    fetch(live)
    assert totals(live) == {}
