"""Rows that a generic delta could pass by: late numbers, the hour that comes twice, and infinity."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from etlcore.messages import MessageLog
from etlcore.sources.kinds import reader_for
from etlcore.sources.sql import gaps
from tests.databases.other import Other, Reading
from tests.databases.test_generic_delta import by


@pytest.mark.parametrize("server", ["pg", "maria"])
def test_a_lower_number_that_commits_late_is_added_once(request, server):
    other = request.getfixturevalue(server)
    reading = by(other, "number", [], accumulates=True, image="additive")
    with Other(other.url) as slow, Other(other.url) as slower:
        slow("BEGIN"), slower("BEGIN")
        slower.insert("t", (1, 1)), other.insert("t", (2, 2))
        slow.insert("t", (3, 3)), other.insert("t", (4, 4))
        assert reading.firsts() == [2, 4]
        slow("COMMIT"), other.insert("t", (5, 5))
        assert reading.firsts() == [3, 5]
        assert reading.said("I")[0] == "Read, though committed after a higher number: 1 row."
        slower("COMMIT")
    assert (reading.firsts(), reading.firsts(), reading.said("W")) == ([1], [], [])


@pytest.mark.parametrize(
    ("column", "field", "written"),
    [
        ("BIGINT", "int", lambda number: number - 40),
        ("TEXT", "numc(25)", lambda number: str(10**22 + number * 3)),
        ("TEXT", "dec(9,2)", lambda number: str(number / 4)),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_whatever_the_order_of_commits_each_row_comes_once(lite, seed, column, field, written):
    chance, reading = random.Random(seed), by(lite, "number", [], column, field, accumulates=True)
    waiting, committed, read = sorted(range(80), key=lambda n: n + chance.expovariate(0.1)), [], []

    def commit():
        for _ in range(min(len(waiting), chance.randrange(6))):
            committed.append(waiting.pop(0))
            lite.insert("t", (committed[-1], written(committed[-1])))
        # Without its highest row, a table looks as if its numbers had started again.
        if (
            committed
            and chance.random() < 0.2
            and (gone := chance.choice(committed)) in set(read) - {max(committed)}
        ):
            lite("DELETE FROM t WHERE id = ?", gone)

    while waiting:
        commit()
        reader, log = reader_for(reading.extraction()), MessageLog()
        scope = reader.scope(log)
        commit()  # While the request runs.
        read += [int(text) for rows in reader.read(scope.bounds, log) for text in rows["id"].to_pylist()]
        reading.pointers.append(scope.pointer)
        assert not log.has("W")
    assert sorted(read + reading.firsts()) == list(range(80))


def test_a_gap_gets_a_last_look_after_its_hour_and_is_then_forgotten(lite, monkeypatch):
    reading = by(lite, "number", [1, 4], accumulates=True)
    reading.rows()
    monkeypatch.setattr(gaps, "WATCHED_FOR", timedelta())
    lite.insert("t", (2, 2))
    assert reading.firsts() == [2]
    assert reading.pointers[-1].content()["watch"] == {"floor": "4", "gaps": [], "rows": 0, "stands": []}


def test_a_late_row_that_cannot_be_told_from_the_loaded_ones_holds_the_request(lite):
    reading = by(lite, "number", [1, 2], accumulates=True)
    reading.rows()
    lite.insert("t", (7, 2))
    assert reading.firsts() == []
    assert "up to 2 were committed late, among rows that are loaded: 1 row" in reading.said("W")[0]
    assert (reading.firsts(), reading.said("W")) == ([], [])


def test_below_the_gaps_that_are_kept_a_late_row_holds_the_request(lite, monkeypatch):
    monkeypatch.setattr(gaps, "MAX_GAPS", 2)
    reading = by(lite, "number", range(0, 1000, 2), accumulates=True)
    assert len(reading.rows()) == 500
    lite.insert("t", (-1, 997), (-2, 11))
    assert (reading.firsts(), len(reading.said("W"))) == ([-1], 1)


def test_a_target_that_is_overwritten_gets_a_row_from_beyond_the_lower_interval(lite):
    reading = by(lite, "number", [1, 500])
    reading.rows()
    lite.insert("t", (2, 2))
    assert reading.firsts() == [1, 2]


def test_upper_zero_declares_one_writer_and_an_earlier_pointer_is_carried_on(lite):
    reading = by(lite, "number", [1, 4], accumulates=True, upper=0)
    reading.rows()
    assert "watch" not in reading.pointers[-1].content()
    watching = Reading(
        lite, {"id": "int", "x": "int"}, None, True, table="t", delta={"type": "number", "field": "x"}
    )
    watching.pointers = reading.pointers
    lite.insert("t", (6, 6))
    assert watching.firsts() == [6]
    lite.insert("t", (5, 5))
    assert watching.firsts() == [5]


def test_a_full_load_of_a_source_without_a_key_brings_the_latest_row_last(other):
    extraction = replace(by(other, "number", [30, None, 10]).extraction(), update_mode="full")
    [rows] = reader_for(extraction).read({}, MessageLog())
    assert rows["x"].to_pylist() == ["", "10", "30"]


def _set_zone(pg, zone):
    [(name,)] = pg("SELECT current_database()")
    pg(f"ALTER DATABASE {name} SET TimeZone = '{zone}'; SET TimeZone = '{zone}'")


def _rule(moment):
    """A POSIX zone's rule for changing at this time of its wall clock."""
    return f"{moment.timetuple().tm_yday - 1}/{moment:%H:%M:%S}"


@pytest.mark.parametrize(("hours", "clock"), [(1, "local"), (-5, None)])
@pytest.mark.parametrize("accumulates", [False, True])
def test_no_row_of_the_hour_that_comes_twice_is_lost(pg, hours, clock, accumulates):
    winter = datetime.now(UTC).replace(tzinfo=None) + timedelta(hours=hours)
    end = winter + timedelta(hours=1, minutes=5)
    _set_zone(pg, f"WIN{-hours}SUM,{_rule(end - timedelta(days=100))},{_rule(end)}")
    assert pg("SELECT extract(timezone_hour FROM now())") == [(hours + 1,)]
    reading = by(pg, "timestamp", [], accumulates=accumulates, clock=clock)
    pg("INSERT INTO t VALUES (1, localtimestamp - interval '40 minutes')")
    read = reading.firsts()
    assert read == ([] if accumulates else [1])
    pg.insert("t", (2, end - timedelta(hours=1)))  # The first moment of winter.
    _set_zone(pg, f"LATER{-hours - 3}")  # Its clock shows what the winter's will in three hours.
    later = Reading(
        pg,
        {"id": "int", "x": "timestamp"},
        None,
        accumulates,
        table="t",
        delta={"type": "timestamp", "field": "x", "clock": "local"},
    )
    later.pointers = reading.pointers
    assert later.firsts() == [1, 2]


def test_the_intervals_reach_across_the_hour_that_is_skipped(pg):
    start = datetime.now(UTC).replace(tzinfo=None) - timedelta(minutes=5)
    _set_zone(pg, f"WIN0SUM,{_rule(start)},{_rule(start + timedelta(days=100))}")
    reading = by(pg, "timestamp", [], clock="local")
    reading.rows()
    pg.insert("t", (1, start - timedelta(minutes=1)))  # Its transaction took six minutes.
    assert reading.firsts() == [1]


@pytest.mark.parametrize(
    ("kind", "column", "field", "sound"),
    [
        ("timestamp", "timestamptz", "timestamp", "2024-06-03"),
        ("timestamp", "timestamp", "timestamp", "2024-06-03"),
        ("date", "date", "date", "2024-06-03"),
        ("number", "numeric", "dec(9,0)", "7"),
    ],
)
def test_infinity_in_the_delta_field_is_rejected_by_the_init_and_by_a_delta(pg, kind, column, field, sound):
    reading = by(pg, kind, [sound, "infinity"], column, field)
    assert (reading.firsts(), len(reading.log.rejections)) == ([0], 1)
    pg.insert("t", (2, "-infinity"))
    reading.rows()
    assert sorted(error.value.lower() for error in reading.log.rejections.values()) == [
        "-infinity",
        "infinity",
    ]
    assert reading.said("W") == []


def extracting(live, delta, present, field="int"):
    code = f"""from datetime import *
def present(ctx):
    return {present}
def extract(ctx):
    yield {{"x": ctx.delta_to}}
"""
    live.apply(
        {
            "sources": {"s": {"type": "python", "delta": delta, "fields": {"x": field}, "extractor": code}},
            "stores": {"kept": {"type": "append", "fields": {"x": field}}},
            "transformations": {"t": {"source": "s", "target": "kept", "rules": {"x": "x"}}},
            "loads": {"add": {"transformation": "t", "mode": "delta"}},
        }
    )
    return live.run("add")


def test_an_extractor_of_numbers_into_a_target_that_adds_is_held_until_it_has_one_writer(live):
    assert extracting(live, {"type": "number"}, "ctx.request")["light"] == "green"
    held = live.run("add")
    assert held["remedies"] == ["The source has one writer"]
    assert live.result("remedy", held["request"], 1)["light"] == live.run("add")["light"] == "green"


def test_the_pointer_stays_an_hour_behind_an_extractors_own_local_clock(live):
    extracting(
        live,
        {"type": "timestamp", "clock": "local", "upper": 0},
        "datetime(2024, 10, 27, 2, 45)",
        "timestamp",
    )
    assert live.ok("pointer", "add").startswith("add: 2024-10-27 01:45:00")
