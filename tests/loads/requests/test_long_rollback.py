"""Deleting a request that has many after it holds the lock only for database work that is linear."""

import threading
from unittest.mock import patch
from uuid import uuid4

import pytest
from django.db import connection
from django.db.models.signals import post_init
from django.test.utils import CaptureQueriesContext

from etlapp.loads.models import LoadRequest, State
from etlapp.loads.requests.deleting import rollback
from etlapp.loads.requests.pointers.actions import DeltaLoad
from etlcore.stores.activation import cube
from tests.support import layers
from tests.support.layers import csv, sales, summary


def copy_of(request, **changes):
    """One more request like a real one, with an activation of its own."""
    version = LoadRequest.objects.get(pk=request).activation
    version.pk = None
    version.save()
    copy = LoadRequest.objects.get(pk=request)
    copy.pk, copy.marker, copy.activation = None, uuid4(), version
    vars(copy).update(changes)
    copy.save()
    return copy


def cost_of_deleting(live, later):
    """The queries, and the requests that they fetched."""
    first = live.run("inbound", csv((1, "EU", later)))["request"]
    fetch = live.run("outbound")["request"]
    for _ in range(later // 2):
        copy_of(fetch, source_version=copy_of(first).activation_id)
    fetched = []

    def count(**_):
        fetched.append(1)

    post_init.connect(count, LoadRequest)
    with CaptureQueriesContext(connection) as queries:
        deleted = rollback.delete_request(first, "anna", confirmed=None)
    post_init.disconnect(count, LoadRequest)
    assert len(deleted) == later + 2
    assert not LoadRequest.objects.exclude(state=State.DELETED).exists()
    assert (sales(live), summary(live)) == ({}, {})
    return len(queries), len(fetched)


def test_ten_times_the_later_requests_cost_at_most_ten_times_the_queries_and_rows(live):
    live.apply(layers.flow())
    few, many = cost_of_deleting(live, 30), cost_of_deleting(live, 300)
    assert many[0] <= 10 * few[0]
    assert many[1] <= 10 * few[1]


@pytest.mark.parametrize("way", ["delete", "repeat"])
def test_a_cube_is_scanned_outside_the_lock(live, way):
    store = {"type": "cube", "key": ["id", "region"], "fields": layers.FIELDS | {"amount": "dec(2,0)"}}
    live.apply(layers.flow(store=store))
    numbers = [live.run("inbound", csv((key, "EU", 90)))["request"] for key in (1, 2, 3)]
    was_locked, connect = [], cube.connect

    def watched(storage):
        if threading.current_thread() is threading.main_thread():  # The worker scans for the repeat itself.
            was_locked.append(connection.in_atomic_block)
        return connect(storage)

    with patch.object(cube, "connect", watched):
        if way == "delete":
            rollback.delete_request(numbers[-1], "anna")
        else:
            live.wait_for(DeltaLoad("inbound").repeat("anna", confirmed=None).pk)
    assert was_locked == [False]
    assert live.show(numbers[-1])["state"] == "deleted"
    assert len(sales(live)) == (2 if way == "delete" else 3)
