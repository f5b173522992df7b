"""The keys that have vanished, held against a model in plain Python."""

import tempfile
from itertools import count
from pathlib import Path

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from etlcore.definitions.targets import Store
from etlcore.fields import POSITION, RECORDMODE, Field, FieldType, Structure
from etlcore.publishing.keys.written import Written, write_key_files
from etlcore.publishing.snapshot_deletions import History, find_vanished
from etlcore.storage.files import Storage
from etlcore.stores.activation.results import read_result, write_result
from etlcore.stores.state import Output, TableFile

TARGET = Structure("target", (Field("id", FieldType("int")),), ("id",))
NAMES = {"id": "id"}
KEYS = st.integers(1, 5)
RECORDS = st.lists(st.tuples(KEYS, st.sampled_from(["", "N", "X", "D", "R"])), min_size=1, max_size=5)


def model(requests, delivered):
    own = set()
    for is_own, records in requests:
        for key, mode in records:
            if is_own and mode in ("", "N"):
                own.add(key)
            elif mode != "X":
                own.discard(key)
    return own - delivered


@settings(max_examples=20)
@given(
    st.lists(st.tuples(st.booleans(), RECORDS), min_size=2, max_size=6),
    st.sets(KEYS, max_size=2),
    st.integers(0, 3),
)
def test_merged_key_files_tell_what_the_results_would(requests, delivered, tidied):
    with tempfile.TemporaryDirectory() as folder:
        storage, numbers = Storage(Path(folder)), count()

        def write(rows):
            return write_result(
                storage, f"{next(numbers)}.parquet", Store(type="standard", fields={}), TARGET, rows
            )

        def files(records):
            rows = [{"id": key, RECORDMODE: mode, POSITION: n} for n, (key, mode) in enumerate(records)]
            return [write(pa.Table.from_pylist(rows))] if rows else []

        def history(own):
            all_ = [
                Written(n, NAMES, files(each))
                for n, (is_own, each) in enumerate(requests, 1)
                if is_own == own
            ]
            kept = write_key_files(storage, f"keys-{own}", TARGET, all_[:tidied])
            return [
                Written(0, NAMES, key_files=[TableFile.model_validate(file) for file in kept]),
                *all_[tidied:],
            ]

        now = Output(9, files([(key, "") for key in delivered]), [])
        found = find_vanished(
            storage, TARGET, [History(0, history(True))], now, lambda: history(False), write
        )
        deleted = {key for file in found.deletions for key in read_result(storage, file)["id"].to_pylist()}
    assert deleted == model(requests, delivered)
    assert found.count == len(deleted)
