"""A delta from a store reworks the records whose looked-up values have changed."""

import json
from datetime import timedelta

import pytest
from django.db.models import F

from etlapp.loads.models import Contributions, LoadRequest
from tests.support.documents import (
    CUBE,
    JOURNAL,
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
