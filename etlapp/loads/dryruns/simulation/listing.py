"""The held-back records of a simulation, as its result lists them."""

from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa

from etlapp.loads.dryruns.simulation.result import HeldRecord, HeldRecords
from etlapp.loads.error_stack.stacking import HeldBack
from etlapp.loads.steps.context import RunContext
from etlapp.loads.warehouse import storage
from etlcore.casting import as_text
from etlcore.dryruns.simulation.changes import SHOWN_ROWS
from etlcore.dryruns.source_check import shortened
from etlcore.fields import LINE, RECORD
from etlcore.publishing.keys.record_keys import order_keys
from etlcore.transform.effect import effect_of


def listed_held_back(context: RunContext, held: HeldBack) -> HeldRecords:
    keys = order_keys(context.flow, context.load_name, effect_of(context.flow, context.load_name))
    names = list(dict.fromkeys(field.name for key in keys for field in key))

    def records() -> Iterator[HeldRecord]:
        for number, each in held.by_package.items():
            rows = storage().read_arrow(each["rejects"]["path"]).slice(0, SHOWN_ROWS)
            lines = rows[LINE].to_pylist() if LINE in rows.column_names else [None] * rows.num_rows
            for record, line, key in zip(
                rows[RECORD].to_pylist(), lines, key_texts(rows, names), strict=True
            ):
                yield {"package": number, "record": record, "line": line, "key": key}

    count = sum(each["rejects"]["rows"] for each in held.by_package.values())
    return {"count": count, "records": list(islice(records(), SHOWN_ROWS))}


def key_texts(rows: pa.Table, names: Sequence[str]) -> Iterator[dict[str, str]]:
    columns = (map(shortened, as_text(rows[name][:SHOWN_ROWS]).to_pylist()) for name in names)
    return (dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True))
