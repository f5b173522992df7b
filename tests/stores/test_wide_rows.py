"""Batches and packages keep to a budget of bytes. Small budgets stand in for the real ones."""

import random
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from unittest.mock import patch

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlapp.loads.jobs import tasks
from etlcore.destinations.rows import Upsert, changes_by_key
from etlcore.destinations.writer import Payload
from etlcore.fields import Field, FieldType
from etlcore.messages import MessageLog
from etlcore.sandbox.child.yielded import Output
from etlcore.sources.files.records import read_source
from etlcore.sources.files.spec import FileSource
from etlcore.staging.cutting import cut_packages, numbered
from etlcore.staging.grouping import cut_by_key
from etlcore.storage import batches
from etlcore.storage.duckdb_connection import connect, connect_alone
from etlcore.storage.files import Storage
from etlcore.storage.sorting import sorted_rows
from etlcore.stores import widths
from etlcore.stores.activation import next_version
from etlcore.stores.state import StoreState
from tests.stores.shelf import Shelf, tuples

BUDGET = 20_000
FIELDS = {"id": "int", "note": "text"}

# Each row is its key and the length of its text.
outputs = st.lists(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from([0, 900, 7000, 30_000])), min_size=1)
)


@pytest.fixture(autouse=True, scope="module")
def _small_budget():
    with patch.object(batches, "BATCH_BYTES", BUDGET):
        yield


def tables_of(delivered):
    return [
        pa.table({"id": [key for key, _ in rows], "note": ["x" * length for _, length in rows]})
        for rows in delivered
    ]


def text_bytes(table):
    return sum(map(len, table["note"].to_pylist()))


def notes(keys, length, seed):
    texts = random.Random(seed)
    return [(key, texts.randbytes(length // 2).hex()) for key in keys]


def in_packages(store, records, size):
    starts = range(0, len(records), size)
    return store.output(records, packages=[range(at, min(at + size, len(records))) for at in starts])


@settings(max_examples=15)
@given(outputs)
def test_sorting_agrees_with_python_and_keeps_to_the_budget(tmp_path_factory, delivered):
    storage, tables = Storage(tmp_path_factory.mktemp("sort")), tables_of(delivered)
    with connect(storage) as database:
        found = list(sorted_rows(database, storage, tables, ["id"]))
    assert tuples(found) == sorted(tuples(tables), key=lambda row: row[0])
    assert all(text_bytes(batch) <= BUDGET or batch.num_rows == 1 for batch in found)
    assert not any((storage.root / "tmp").iterdir())


@settings(max_examples=40)
@given(outputs, st.sampled_from([3, 50_000]))
def test_a_package_ends_at_its_size_or_at_the_budget(delivered, size):
    packages = list(cut_packages(tables_of(delivered), size))
    assert tuples(packages) == tuples(tables_of(delivered))
    assert all(1 <= each.num_rows <= size for each in packages)
    assert all(text_bytes(each) <= BUDGET or each.num_rows == 1 for each in packages)


def test_a_package_size_above_the_default_is_kept_whatever_it_weighs():
    tables = tables_of([[(key, 7000) for key in range(10)]])
    assert [each.num_rows for each in cut_packages(tables, 50_000)] == [2] * 5
    assert [each.num_rows for each in cut_packages(tables, 50_001)] == [10]


def test_a_semantic_key_stays_whole_in_packages_that_are_cut_by_bytes(tmp_path):
    tables = tables_of([[(key, 4000) for key in range(10)]] * 3)
    key = [Field("id", FieldType("int"))]
    packages = list(cut_by_key(numbered(tables), key, 50_000, Storage(tmp_path)))
    keys = [sorted(each["id"].to_pylist()) for each in packages]
    assert sorted(key for each in keys for key in each) == sorted(list(range(10)) * 3)
    assert {len(list(same)) for each in keys for _, same in groupby(each)} == {3}
    assert max(map(text_bytes, packages)) <= BUDGET + 3 * 4000


def test_rows_that_outweigh_duckdbs_memory_load_change_and_change_again(tmp_path):
    store = Shelf(tmp_path, FIELDS, ["id"])
    with (
        patch.object(next_version, "connect", partial(connect_alone, memory_mb=40)),
        patch.object(batches, "BATCH_BYTES", 3_000_000),
    ):
        for seed in range(3):
            records = notes(random.Random(seed).sample(range(30), 30), 1_000_000, seed)
            store.activate(in_packages(store, records, 3))
            assert dict(store.rows()) == dict(records)
        assert max(map(text_bytes, store.reader.scan_changes())) <= 3 * batches.BATCH_BYTES

        # The control: whole rows do not fit into that memory, and the message says so.
        with (
            patch.object(widths, "WIDE_ROW_BYTES", 2_000_000),
            pytest.raises((duckdb.Error, OSError, MemoryError)) as failure,
        ):
            store.activate(in_packages(store, records, 3))
    text = tasks._message_for(failure.value, None).text
    assert text.startswith("The worker ran out of memory")
    assert "disk" not in text


@pytest.mark.parametrize("seeds", [range(40), [0] * 40], ids=["different", "repeated"])
def test_a_file_that_is_listed_without_its_width_is_measured(tmp_path, seeds):
    store = Shelf(tmp_path, FIELDS, ["id"])
    records = [notes([key], 5000, seed)[0] for key, seed in enumerate(seeds)]
    with patch.object(batches, "BATCH_BYTES", 10**9):
        store.load(*records)
    unmeasured = [part.model_copy(update={"unpacked": 0, "widest_row": 0}) for part in store.state.parts]
    store.state = StoreState(parts=unmeasured)
    assert max(map(text_bytes, store.reader.scan())) <= 2 * BUDGET
    assert store.load((7, "short")).changed == 1
    assert dict(store.rows()) == dict(records) | {7: "short"}


def test_parts_that_fill_a_batch_are_not_merged_again_and_again(tmp_path):
    store = Shelf(tmp_path, FIELDS, ["id"])
    store.activate(in_packages(store, notes(range(40), 5000, 0), 4))
    before = store.state.paths()
    store.load(*notes([99], 5000, 1))
    assert before < store.state.paths()


@pytest.mark.parametrize("twice", [[], [3, 4]])
def test_a_destination_gets_each_keys_last_row_in_small_batches(tmp_path, twice):
    store = Shelf(tmp_path, FIELDS, ["id"])
    records = notes([*reversed(range(20)), *twice], 5000, 0)
    parts = {"storage": store.storage, "structure": store.structure}
    parts["outputs"] = [in_packages(store, records, 3)]
    sent = Payload(request=1, load="load", started_at=datetime.now(UTC), marker="", owner="", **parts)
    tables = [each.rows for each in changes_by_key(sent) if isinstance(each, Upsert)]
    assert tuples(tables) == sorted(dict(records).items())
    assert max(map(text_bytes, tables)) <= BUDGET


@pytest.mark.parametrize("seeds", [range(40), [0] * 40], ids=["different", "repeated"])
def test_parquet_files_and_extractors_deliver_small_batches(tmp_path, seeds):
    records = [{"id": key, "note": notes([key], 1000, seed)[0][1]} for key, seed in enumerate(seeds)]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "in.parquet")
    source = FileSource(type="file", path=str(tmp_path / "in.parquet"), fields={})
    from_file = read_source(source, Shelf(tmp_path, FIELDS, ["id"]).structure, MessageLog())
    from_code = Output([("id", "", "int"), ("note", "", "text")], 50_000, "").tables(records)
    for tables in map(list, (from_file, from_code)):
        assert [note for each in tables for note in each["note"].to_pylist()] == [r["note"] for r in records]
        assert max(map(text_bytes, tables)) <= BUDGET
