"""The files that keep a hash of each record of a request, and which of them are worth a look."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from etlcore.storage.duckdb_connection import Database, literal, stream
from etlcore.storage.files import Storage

# A DataFile, with what it holds of one content: its `first` and `last` day, the columns that tell those
# (`dates`), and its `lowest` hash.
HashFile = dict[str, Any]

_ROW_GROUP = 16_384


def write_hash_files(
    database: Database, storage: Storage, stem: str, names: Mapping[str, str], dates: Sequence[str]
) -> dict[str, list[HashFile]]:
    """By digest, for the contents that have these `names` in the table of hashes."""
    found, digests = defaultdict(list), sorted(names)
    # Sorting by the digest's text would take three times as long.
    places = {"place": pa.array(range(len(digests)), pa.int32()), "name": [names[each] for each in digests]}
    database.register("places", pa.table(places))
    sql = "SELECT place, day, h, n FROM hashes JOIN places USING (name) ORDER BY place, day, h"
    texts = pa.array(digests)
    for number, placed in enumerate(stream(database, sql), 1):
        rows = placed.set_column(0, "digest", texts.take(placed["place"]))
        file = storage.write_parquet(
            f"{stem}-{number}.parquet",
            rows.drop_columns("day"),
            row_group_size=_ROW_GROUP,
            use_dictionary=["digest", "n"],
            compression="none",
        )
        spans = rows.group_by("digest").aggregate([("day", "min"), ("day", "max"), ("h", "min")])
        for span in spans.to_pylist():
            held = {"first": span["day_min"], "last": span["day_max"], "lowest": span["h_min"]}
            found[span["digest"]].append(asdict(file) | held | {"dates": list(dates)})
    return found


def may_hold(file: HashFile, dates: Sequence[str], days: Sequence[int]) -> bool:
    """Whether it may have a record of one of these days, which are sorted."""
    at = bisect_left(days, file["first"])
    return file["dates"] != list(dates) or (at < len(days) and days[at] <= file["last"])


def select_hashes(storage: Storage, files: Iterable[HashFile]) -> str:
    paths = sorted({storage.location(file["path"]) for file in files})
    return f"FROM read_parquet([{', '.join(map(literal, paths))}], hive_partitioning = false)"
