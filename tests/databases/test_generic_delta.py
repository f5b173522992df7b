from datetime import UTC, date, datetime, timedelta

import pytest

from etlcore.databases.mariadb.reading import MariaDB
from etlcore.databases.postgresql.reading import Postgres
from etlcore.databases.sqlite.reading import SQLite
from etlcore.definitions.sources import Delta
from etlcore.messages import MessageError
from etlcore.sources.generic_delta import GenericPointer, intervals
from tests.databases.other import Reading


@pytest.fixture
def set_clock(monkeypatch):
    def to(utc, local=None):
        times = datetime.fromisoformat(local or utc), datetime.fromisoformat(utc)
        for dialect in (MariaDB, Postgres, SQLite):
            monkeypatch.setattr(dialect, "clocks", lambda self: times)

    return to


def by(other, kind, values, column="", field="", accumulates=False, **delta):
    usual = {
        "date": "DATE",
        "number": "BIGINT",
        "timestamp": other.pick(mariadb="DATETIME(6)", other="TIMESTAMP"),
    }
    other(f"CREATE TABLE t (id INTEGER, x {column or usual[kind]})")
    other.insert("t", *enumerate(values))
    fields = {"id": "int", "x": field or {"number": "int"}.get(kind, kind)}
    return Reading(other, fields, None, accumulates, table="t", delta={"type": kind, "field": "x"} | delta)


def standing_at(reading, value):
    reading.pointers = [
        GenericPointer(type=reading.flow.sources["s"].delta.type, field="x", value=value, label="")
    ]
    return reading


TIMES = [f"2024-06-03 {time}" for time in ("11:55:00", "11:55:01", "12:00:00", "12:00:00.5", "12:28:00")]
TIMES += [f"2024-06-03 {time}" for time in ("12:28:01", "12:30:00", "12:30:01")]


@pytest.mark.parametrize(
    ("lower", "upper", "selected", "pointer"),
    [(0, 120, [3, 4], "2024-06-03 12:28:00"), (300, 0, [1, 2, 3, 4, 5, 6], "2024-06-03 12:30:00")],
)
def test_a_timestamp_delta_selects_between_its_intervals(other, set_clock, lower, upper, selected, pointer):
    set_clock("2024-06-03 12:30:00")
    reading = by(other, "timestamp", [*TIMES, None], lower=lower, upper=upper)
    assert standing_at(reading, "2024-06-03T12:00:00+00:00").firsts() == selected
    assert reading.pointers[-1].label == pointer


@pytest.mark.parametrize(("column", "day"), [("DATE", "2024-06-0{}"), ("CHAR(8)", "2024060{}")])
def test_a_date_delta_selects_between_its_intervals(other, set_clock, column, day):
    set_clock("2024-06-06 10:00:00")
    reading = by(other, "date", [None, *map(day.format, range(1, 8))], column, lower=2, upper=1)
    assert standing_at(reading, "2024-06-03").firsts() == [2, 3, 4, 5]
    assert reading.pointers[-1].label == "2024-06-05"


@pytest.mark.parametrize(("column", "field"), [("BIGINT", "int"), ("VARCHAR(10)", "numc(10)")])
def test_a_number_delta_selects_from_its_lower_interval_to_the_highest(other, column, field):
    reading = by(other, "number", ["990", "991", "1000", "1100"], column, field, lower=10, upper=0)
    assert standing_at(reading, "1000").firsts() == [1, 2, 3]
    assert reading.pointers[-1].label == "1100"


def test_the_pointer_never_moves_back(other):
    reading = standing_at(by(other, "number", [5, 1003], lower=0, upper=10), "1000")
    assert (reading.firsts(), reading.pointers[-1].label) == ([], "1000")


def test_an_init_takes_empty_rows_and_a_delta_warns_once_of_more(other):
    reading = by(other, "number", [None, 7], lower=0)
    assert (reading.firsts(), reading.said("W")) == ([0, 1], [])
    other.insert("t", (2, None), (3, None), (4, 8))
    assert reading.firsts() == [4]
    assert reading.said("W")[0].startswith("2 more rows have an empty x")
    assert (reading.firsts(), reading.said("W")) == ([], [])


def test_a_delta_after_an_init_of_an_empty_table_takes_even_negative_numbers(other):
    reading = by(other, "number", [])
    assert reading.firsts() == []
    other.insert("t", (1, -500))
    assert reading.firsts() == [1]


def test_the_databases_own_clock_is_the_present(other):
    now = datetime.now(UTC).replace(tzinfo=None)
    hours = [str(now + timedelta(hours=count)) for count in (-20, 20)]
    reading = by(other, "timestamp", hours, clock="utc")
    assert reading.firsts() == [0]
    assert abs(datetime.fromisoformat(reading.pointers[0].label) - now) < timedelta(minutes=10)


def test_timestamps_kept_as_text_compare_as_moments_and_garbage_is_rejected(lite, set_clock):
    set_clock("2024-06-03 12:30:00")
    texts = [
        "2024-06-03T12:10:00Z",
        "2024-06-02T23:10:00-13:00",
        "2024-06-03 13:00:00+02:00",
        "20240603121000",
    ]
    reading = by(lite, "timestamp", [*texts, "2020-01-01 00:00:00", "12/06/2024", "20.06.2024"], lower=0)
    assert standing_at(reading, "2024-06-03T12:00:00+00:00").firsts() == [0, 1, 3]
    assert sorted(error.value for error in reading.log.rejections.values()) == ["12/06/2024", "20.06.2024"]


@pytest.mark.parametrize(
    ("clock", "selected", "pointer"),
    [(None, [0, 1], "12:00:00"), ("utc", [0], "12:00:00"), ("local", [0, 1], "14:00:00")],
)
def test_with_two_possible_clocks_the_pointer_follows_the_earlier(pg, set_clock, clock, selected, pointer):
    set_clock("2024-06-03 12:00:00", local="2024-06-03 14:00:00")
    reading = by(pg, "timestamp", ["2024-06-03 11:59:00", "2024-06-03 13:59:00"], clock=clock)
    assert (reading.firsts(), reading.pointers[-1].label[11:]) == (selected, pointer)


def test_the_latest_row_comes_last(other, set_clock):
    set_clock("2024-06-06 10:00:00")
    rows = by(other, "date", ["2024-06-02", None, "2024-06-01"]).rows()
    assert rows == [(1, None), (2, date(2024, 6, 1)), (0, date(2024, 6, 2))]


def test_without_empty_rows_an_init_and_a_delta_come_in_the_fields_order_too(other):
    reading = by(other, "number", [30, 10, 20], lower=0)
    assert reading.rows() == [(1, 10), (2, 20), (0, 30)]
    other.insert("t", (3, 50), (4, None), (5, 40))
    assert reading.rows() == [(5, 40), (3, 50)]


def test_a_pointer_of_another_kind_of_delta_is_refused(lite):
    reading = by(lite, "number", [1])
    reading.pointers = [GenericPointer(type="date", field="x", value="2024-06-03", label="")]
    with pytest.raises(MessageError, match="has changed since the pointer was set"):
        reading.rows()


@pytest.mark.parametrize(
    ("kind", "looking_back", "holding_back"),
    [("timestamp", (1800, 0), (0, 1800)), ("date", (1, 0), (0, 1)), ("number", (100, 0), (0, 0))],
)
def test_the_intervals_are_safe_by_default(kind, looking_back, holding_back):
    assert intervals(Delta(type=kind), accumulates=False) == looking_back
    assert intervals(Delta(type=kind), accumulates=True) == holding_back
    assert intervals(Delta(type=kind, image="additive"), accumulates=False) == holding_back
