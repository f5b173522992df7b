"""The rows of which a delta has read a further state, whether or not its load let that state pass."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import DataPackage, LoadRequest
from etlapp.loads.steps.safeguards.keys.unwritten_keys import unwritten_keys
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.columns import counting
from etlcore.definitions.flow import Flow
from etlcore.fields import RECORD, Structure
from etlcore.messages import EXAMPLES
from etlcore.publishing.drift.dropped_keys import KEEPS_KEY
from etlcore.staging.keys import columns_behind, key_texts
from etlcore.storage.duckdb_connection import connect


def dropped_states(request: LoadRequest, key: tuple[str, ...], trials: Trials) -> Iterator[pa.Table]:
    """What the target's fields `key` would get from the records that a request has filtered out."""
    flow, name = request.plan.flow, request.target.name
    if name in flow.stores:
        keyed = Flow(stores={name: flow.stores[name].model_copy(update={"type": "standard", "key": key})})
    else:
        keyed = Flow(destinations={name: flow.destinations[name].model_copy(update={"key": key})})
    for rows in unwritten_keys(request, flow.overlaid(keyed), trials):
        yield rows.filter(pc.invert(rows[KEEPS_KEY])).select(key)


def repeated_keys(
    source: Structure, requests: Sequence[LoadRequest], new: Sequence[LoadRequest]
) -> tuple[int, tuple[str, ...]]:
    """The keys that one of the `new` requests has read, and that an earlier one has let pass."""
    fields = [source[name] for name in source.key]
    schema = pa.schema({"key": pa.string(), "by": pa.int64(), "passes": pa.bool_()})
    # Listed here, as the batches are read in another thread.
    packages = [
        (each.pk, package)
        for each in requests
        for package in each.packages.only("request", "staged", "result", "rejects", "filtered")
    ]
    batches = (
        pa.record_batch([key_texts(rows, fields), pa.repeat(number, size), _passes(package, size)], schema)
        for number, package in packages
        if (size := len(rows := storage().read_arrow(package.staged["path"], columns_behind(fields))))
    )
    with connect(storage()) as database:
        database.register("read", pa.RecordBatchReader.from_batches(schema, batches))
        found = database.sql(
            f"""SELECT replace(key, chr(31), ', '), count(*) OVER () FROM read GROUP BY key
            HAVING min("by") FILTER (passes) < max("by") AND max("by") >= {new[0].pk}
            ORDER BY key LIMIT {EXAMPLES}"""
        ).fetchall()
    return found[0][1] if found else 0, tuple(f'{", ".join(source.key)} "{key}"' for key, _ in found)


def _passes(package: DataPackage, size: int) -> pa.Array:
    """A rejected record may be reposted, and a row without RECORD may be made from any record."""
    if not package.filtered:
        return pa.repeat(True, size)
    files = [(storage().read_parquet, package.result), (storage().read_arrow, package.rejects)]
    chunks = [chunk for read, file in files if file for chunk in read(file["path"], [RECORD])[RECORD].chunks]
    records = pa.chunked_array(chunks, pa.int64())
    return pa.repeat(True, size) if records.null_count else pc.is_in(counting(size, 1), records)
