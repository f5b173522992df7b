"""A rebuild after the definition of the source has changed."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.documents import causes, green
from tests.support.sales import (
    DAILY,
    DOUBLED,
    FIELDS,
    amounts,
    correct,
    flow,
    load,
    rebuild,
    refusal,
    repost,
    run,
)

WIDE = "id,year,amount,gross"
FROM_GROSS = {"fields": FIELDS | {"amount": {"type": "dec(15,2)", "column": "gross"}}}
WITH_GROSS = {"fields": FIELDS | {"gross": "dec(15,2)"}}
BOTH = {"amount": "amount + gross"}


def test_a_corrected_column_is_verified_and_rebuilt_and_then_needs_the_file_no_more(live):
    live.apply(flow("cube", source=DAILY, mode="delta"))
    load(live, "1,2024,10,12", "2,2024,20,24", file="d1.csv", header=WIDE)
    green(live.result("remove", "sales", "--where", "id=2", "--reason", "Not ours", "--yes"))
    live.apply(flow("cube", source=DAILY | FROM_GROSS, mode="delta"))
    assert "1 key differs" in live.command("verify", "load").stdout
    rebuild(live)
    assert amounts(live) == {"1": 12}
    (live.folder / "d1.csv").unlink()
    live.apply(flow("cube", DOUBLED, DAILY | FROM_GROSS, mode="delta"))
    rebuild(live)
    assert amounts(live) == {"1": 24}


def test_a_correction_keeps_its_value_under_another_notation(live):
    live.apply(flow("cube", source={"decimal": "."}, on_error="continue"))
    load(live, '1,2024,"1,200"', "2,2024,x")
    correct(live, "amount=2.5")
    repost(live)
    live.apply(flow("cube", source={"decimal": ","}))
    rebuild(live)
    assert amounts(live) == {"1": 1.2, "2": 2.5}


def test_entries_get_the_corrected_column_whether_they_are_reposted_before_or_after(live):
    live.apply(flow("cube", on_error="continue"))
    load(live, "1,20244,10,12", "2,20244,20,24", "3,2024,30,36", header=WIDE)
    correct(live, "year=2024")
    repost(live)
    live.apply(flow("cube", source=FROM_GROSS, on_error="continue"))
    rebuild(live)
    assert amounts(live) == {"1": 12, "3": 36}
    correct(live, "year=2024")
    repost(live)
    assert amounts(live) == {"1": 12, "2": 24, "3": 36}
    (live.folder / "in.csv").unlink()
    rebuild(live)
    assert amounts(live) == {"1": 12, "2": 24, "3": 36}


def test_a_correction_that_a_later_run_has_taken_over_stays(live):
    live.apply(flow("standard", on_error="continue"))
    load(live, "1,20244,10,12", "2,2024,20,24", header=WIDE)
    correct(live, "year=2024")
    repost(live)
    green(live.run("load"))
    live.apply(flow("standard", source=FROM_GROSS))
    rebuild(live)
    assert amounts(live) == {"1": 12, "2": 24}


def test_records_keep_their_entries_when_other_lines_are_skipped(live):
    live.apply(flow("cube", on_error="continue"))
    load(live, "ZZ,2024,99", "1,2024,x", "2,2024,20")
    live.apply(flow("cube", source={"skip_labels": ["ZZ"]}, on_error="continue"))
    rebuild(live)
    assert amounts(live) == {"2": 20}
    live.apply(flow("cube", on_error="continue"))
    rebuild(live)
    assert amounts(live) == {"ZZ": 99, "2": 20}


def test_a_line_that_was_skipped_becomes_a_record(live):
    live.apply(flow("cube", source={"skip_labels": ["ZZ"]}, on_error="continue"))
    load(live, "ZZ,2024,99", "1,2024,x", "2,2024,20")
    live.apply(flow("cube", on_error="continue"))
    rebuild(live)
    assert amounts(live) == {"ZZ": 99, "2": 20}


@pytest.mark.parametrize("change", [FROM_GROSS, WITH_GROSS], ids=["column", "field"])
def test_it_is_refused_once_the_file_has_changed(live, change):
    live.apply(flow("cube"))
    load(live, "1,2024,10,12", header=WIDE)
    load(live, "2,2025,20,24", header=WIDE)
    live.apply(flow("cube", BOTH if change is WITH_GROSS else {}, change))
    assert "moved or changed" in refusal(live.result("rebuild", "load"))
    assert (amounts(live), live.command("status").returncode) == ({"1": 10, "2": 20}, 1)


def test_a_run_whose_keys_were_all_overwritten_needs_no_file_until_that_is_undone(live):
    live.apply(flow("standard"))
    load(live, "1,2024,10,12", header=WIDE)
    later = load(live, "1,2024,20,24", header=WIDE)
    live.apply(flow("standard", source=FROM_GROSS))
    rebuild(live)
    assert (amounts(live), live.command("status").returncode) == ({"1": 24}, 0)
    green(live.result("undo", later, "--reason", "Wrong file"))
    assert live.command("status").returncode == 1
    assert "moved or changed" in refusal(live.result("rebuild", "load"))


def test_deletions_by_a_key_from_another_column_are_not_carried_over(live):
    skipping = {"amount": "IF(year = '2025', SKIP_RECORD(), amount)"}
    live.apply(flow("standard", skipping, DAILY, mode="delta", dropped_keys="remove"))
    load(live, "1,2024,10,2", "2,2024,20,1", file="d1.csv", header=WIDE)
    load(live, "1,2025,11,2", file="d2.csv", header=WIDE)
    moved = {"fields": FIELDS | {"id": {"type": "char(2)", "column": "gross"}}}
    live.apply(flow("standard", skipping, DAILY | moved, mode="delta", dropped_keys="remove"))
    assert "deleted rows by their keys" in refusal(live.result("rebuild", "load"))


def test_other_layout_settings_hold_a_rebuild_that_cannot_read_the_file(live):
    live.apply(flow("cube"))
    load(live, "1,2024,10")
    live.apply(flow("cube", DOUBLED, {"delimiter": ";"}))
    held = live.result("rebuild", "load")
    assert causes(held) == [("REPAIR", 3)]
    live.decide(held["request"], "green")
    rebuild(live)
    assert amounts(live) == {"1": 20}


def test_a_new_field_is_read_from_the_files_that_had_it_and_is_empty_for_the_others(live):
    live.apply(flow("cube", source=DAILY | {"pick": "last_by_name"}))
    load(live, "1,2023,10", file="d1.csv")
    (live.folder / "d1.csv").unlink()
    load(live, "2,2024,20,2", file="d2.csv", header=WIDE)
    load(live, "3,2025,30,3", file="d3.csv", header=WIDE)
    live.apply(flow("cube", BOTH, DAILY | WITH_GROSS | {"pick": "last_by_name"}))
    rebuild(live, "--where", "gross=2")
    assert amounts(live) == {"1": 10, "2": 22, "3": 30}
    rebuild(live)
    assert amounts(live) == {"1": 10, "2": 22, "3": 33}


def test_a_table_must_be_read_again_for_a_new_field_that_the_rules_use(live):
    def from_table(rules, fields):
        table = {"type": "sql", "connection": "db", "table": "t", "fields": fields}
        connections = {"db": {"url": f"sqlite:///{live.folder}/in.db"}}
        live.apply(flow("standard", rules) | {"sources": {"file": table}, "connections": connections})

    with closing(sqlite3.connect(live.folder / "in.db")) as database:
        database.executescript("CREATE TABLE t AS SELECT '1' AS id, '2024' AS year, 10 AS amount, 1 AS gross")
    from_table({}, FIELDS)
    green(live.run("load"))
    from_table(DOUBLED, WITH_GROSS["fields"])
    rebuild(live)
    from_table(BOTH, WITH_GROSS["fields"])
    assert "reads everything again" in refusal(live.result("rebuild", "load"))
    green(live.run("load"))
    rebuild(live)
    assert amounts(live) == {"1": 11}


def test_a_snapshot_that_is_filtered_by_a_new_field_needs_the_earlier_file(live):
    files = DAILY | {"pick": "last_by_name"}
    live.apply(flow("cube", source=files, mode="snapshot"))
    load(live, "1,2024,10,1", "2,2024,20,2", file="d1.csv", header=WIDE)
    live.apply(flow("cube", source=files | WITH_GROSS, mode="snapshot", filter={"gross": [{"low": "1"}]}))
    earlier = (live.folder / "d1.csv").rename(live.folder / "moved.csv")
    assert "without a filter" in refusal(run(live, "1,2024,11,1", "2,2024,99,2", file="d2.csv", header=WIDE))
    earlier.rename(live.folder / "d1.csv")
    green(live.run("load"))
    assert amounts(live) == {"1": 11, "2": 20}


def test_a_file_that_was_handed_over_is_read_again(live):
    live.apply(flow("cube"))
    live.write("once.csv", f"{WIDE}\n1,2024,10,12\n")
    green(live.result("run", "load", "--file", live.folder / "once.csv"))
    live.apply(flow("cube", source=FROM_GROSS))
    effect = json.loads(live.ok("rebuild", "load", "--preview", "--json"))
    assert effect["movements"][0]["change"] == "+2.00"
