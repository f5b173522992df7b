from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest
from django.db import connection

from etlapp.loads.models import Worker
from etlapp.modeling.models import Definition
from etlapp.prepared import prepared

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


def test_each_call_reads_the_present_rows_for_its_own_arguments(db):
    found = prepared(lambda host, pid, seen: Worker.objects.filter(seen_at__gte=seen, pid=pid, host=host))
    assert found("a", 1, NOON) == []
    for slots, (host, pid) in enumerate([("a", 1), ("a", 2), ("b's %s", 1)]):
        Worker.objects.create(host=host, pid=pid, slots=slots, seen_at=NOON)
    assert [(each.slots, each.seen_at) for each in found("a", 2, NOON)] == [(1, NOON)]
    in_tokyo = NOON.astimezone(timezone(timedelta(hours=9)))
    assert [each.slots for each in found("b's %s", 1, in_tokyo)] == [2]
    assert found("a", 1, NOON + timedelta(microseconds=1)) == []


def test_none_selects_nulls_and_leaves_the_query_for_ids_as_it_is(db):
    Definition.objects.create(kind="loads", name="draft")
    names = prepared(lambda active: Definition.objects.filter(active=active).values_list("name", flat=True))
    assert [names(7), names(None), names(7)] == [[], ["draft"], []]


def test_a_thread_asks_on_its_own_connection(db):
    pids = prepared(lambda: Worker.objects.values_list("pid", flat=True))
    Worker.objects.create(host="uncommitted", pid=1, slots=1)

    def ask():
        try:
            return pids()
        finally:
            connection.close()

    with ThreadPoolExecutor() as threads:
        assert (pids(), threads.submit(ask).result()) == ([1], [])


@pytest.mark.parametrize(
    ("lookup", "value", "refusal"), [("host__startswith", "a", "does not reach"), ("pid__in", [1], "no list")]
)
def test_an_argument_that_cannot_be_filled_in_is_refused(db, lookup, value, refusal):
    with pytest.raises(TypeError, match=refusal):
        prepared(lambda each: Worker.objects.filter(**{lookup: each}))(value)
