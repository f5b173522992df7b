from datetime import UTC, datetime, timedelta
from itertools import combinations, islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlapp.ui.graphs.layout import Edge, Node, lay_out
from etlcore.checks.flow import check_flow
from etlcore.checks.schedules import check_schedule
from etlcore.definitions.cron import times_after
from etlcore.definitions.flow import Flow
from etlcore.definitions.schedules import Schedule
from tests.support import orders

LOAD = {"load": "load_orders"}


def problems(steps, name="nightly"):
    flow = Flow.model_validate(orders.flow() | {"chains": {name: {"steps": steps}}})
    return [str(problem) for problem in check_flow(flow) if problem.path[0] == "chains"]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ({}, "A chain needs a step"),
        ({"a": "load_order"}, 'steps.a.load: There is no load "load_order". Did you mean "load_orders"?'),
        ({"a": "nightly"}, '"nightly" is a chain'),
        ({"a": {"activate": "order"}}, 'There is no store "order"'),
        ({"a": {"activate": "orders"}}, "finds nothing to do"),
        ({"a": LOAD | {"activate": "orders"}}, "Give one of them"),
        ({"first": LOAD, "b": LOAD | {"on_red": "frist"}}, 'no step "frist". Did you mean "first"?'),
        ({"a": LOAD | {"always": "a"}}, "a -> a"),
        ({"a": LOAD | {"always": "b"}, "b": LOAD | {"on_green": "a"}}, "wait for each other: a -> b -> a"),
        ({"a": LOAD, "b": LOAD | {"on_green": "a", "on_red": "a"}}, 'use "always"'),
        (
            {
                "a": LOAD,
                "b": LOAD | {"on_green": "a"},
                "c": LOAD | {"on_red": "a"},
                "d": LOAD | {"always": ["b", "c"]},
            },
            "steps.d: This step can never start",
        ),
    ],
)
def test_a_faulty_chain_has_one_problem_that_names_the_cause(steps, expected):
    [problem] = problems(steps)
    assert expected in problem


def test_a_chain_cannot_share_its_name_with_a_load():
    assert 'The load "load_orders" has this name too' in problems({"a": LOAD}, "Load_Orders")[0]


@pytest.mark.parametrize(
    ("cron", "zone", "expected"),
    [
        ("0 2 * *", "UTC", "has 4 fields, not 5"),
        ("0 0 2 * * ?", "UTC", "has 6 fields"),
        ("0 24 * * *", "UTC", "has a bad hour"),
        ("0 0 30 2 *", "UTC", "has a bad day of month"),
        ("0 0 */30 2 1#5", "UTC", "never comes"),
        ("@daily", "berlin", 'Did you mean "Europe/Berlin"?'),
        ("@daily", "../passwd", "There is no time zone"),
    ],
)
def test_a_faulty_schedule_is_explained(cron, zone, expected):
    [problem] = check_schedule((), Schedule(cron=cron, time_zone=zone))
    assert expected in problem.text


# In 2027 Berlin's clocks skip 02:00 to 03:00 on 28 March and repeat it on 31 October, both at 01:00 UTC.
@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("30 2 * * *", "03-27 00:00", ["03-27 01:30", "03-28 01:00", "03-29 00:30"]),
        ("30 2 * * *", "10-30 00:00", ["10-30 00:30", "10-31 00:30", "11-01 01:30"]),
        ("30 2 * * *", "10-31 01:10", ["11-01 01:30"]),
        ("0 2,3 * * *", "03-28 00:00", ["03-28 01:00", "03-29 00:00"]),
        ("*/30 2 * * *", "03-28 00:00", ["03-28 01:00", "03-29 00:00"]),
        ("0 */2 * * *", "10-30 23:00", ["10-31 00:00", "10-31 03:00"]),
        ("15 * * * *", "10-30 23:30", ["10-31 00:15", "10-31 01:15", "10-31 02:15"]),
        ("15 0-23 * * *", "10-30 23:30", ["10-31 00:15", "10-31 01:15", "10-31 02:15"]),
    ],
)
def test_a_skipped_time_runs_once_and_a_repeated_one_once(cron, after, expected):
    times = times_after(
        Schedule(cron=cron, time_zone="Europe/Berlin"), datetime.fromisoformat(f"2027-{after}Z")
    )
    assert [f"{time:%m-%d %H:%M}" for time in islice(times, len(expected))] == expected


@settings(max_examples=30)
@given(
    st.sampled_from(["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Havana"]),
    st.integers(0, 3),
    st.integers(0, 59),
)
def test_a_daily_schedule_runs_once_on_each_day_of_a_year(zone, hour, minute):
    start = datetime(2027, 1, 1, tzinfo=ZoneInfo(zone))
    times = times_after(Schedule(cron=f"{minute} {hour} * * *", time_zone=zone), start - timedelta(seconds=1))
    local = takewhile(lambda time: time.year == 2027, (time.astimezone(start.tzinfo) for time in times))
    days = [datetime(2027, 1, 1, tzinfo=UTC).date() + timedelta(days) for days in range(365)]
    assert [time.date() for time in local] == days


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=25), st.booleans())
def test_boxes_never_overlap_and_edges_without_a_cycle_point_right(pairs, is_acyclic):
    edges = [Edge(*map(str, sorted(pair) if is_acyclic else pair)) for pair in pairs]
    drawing = lay_out([Node(str(number), "") for number in range(12)], edges)
    boxes = {box.node.key: box for box in drawing.boxes}
    for one, other in combinations(drawing.boxes, 2):
        assert abs(one.x - other.x) > one.width or abs(one.y - other.y) > one.height
    for box in drawing.boxes:
        assert 0 <= box.x <= drawing.width - box.width
        assert 0 <= box.y <= drawing.height - box.height
    assert len(drawing.arrows) == sum(source != target for source, target in pairs)
    assert not is_acyclic or all(boxes[a.edge.source].x < boxes[a.edge.target].x for a in drawing.arrows)
