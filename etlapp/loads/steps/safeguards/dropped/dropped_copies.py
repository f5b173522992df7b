"""A routine that drops duplicates says nothing against their key, so the row that it wrote stays."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import DataPackage
from etlapp.loads.warehouse import storage
from etlcore.columns import contiguous
from etlcore.fields import POSITION, RECORDMODE, Structure
from etlcore.staging.keys import key_texts
from etlcore.stores.activation.results import read_result
from etlcore.stores.state import ResultFile


def are_copies(
    package: DataPackage, target: Structure, keys: pa.Table, run: Callable[[pa.Array], pa.Table | None]
) -> pa.Array:
    """For each dropped record: whether the package writes its key, and the key's last one passes by itself.

    `keys` has their keys and positions. `run` gives the rows of the records at some positions.
    """
    none, key = pa.repeat(False, keys.num_rows), [target[name] for name in target.key]
    if not package.result or dropped_by_filter(package.steps) == package.filtered:
        return none
    written = read_result(storage(), ResultFile.model_validate(package.result))
    texts = contiguous(key_texts(keys, key))
    dropped = pa.table({"key": texts, "at": keys[POSITION]}).filter(pc.is_in(texts, key_texts(written, key)))
    if not dropped.num_rows:
        return none
    last = dropped.group_by("key").aggregate([("at", "max")])["at_max"]
    if not (rows := run(contiguous(last))):
        return none
    states = rows.filter(pc.invert(pc.is_in(rows[RECORDMODE], pa.array(["D", "R"]))))
    return pc.is_in(texts, key_texts(states, key)) if states.num_rows else none


def dropped_by_filter(steps: list[dict]) -> int:
    return sum(step["records_in"] - step["records_out"] for step in steps if step["name"] == "filter")
