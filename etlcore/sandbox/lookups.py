"""What a child says that it has looked up, checked and in the types of the stores' fields."""

import numpy as np
import pyarrow as pa

from etlcore.definitions.flow import Flow
from etlcore.following.asked import ANYONE, DAY, HIGH, LOW, ORIGIN, Asked
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from etlcore.rounding import cast_unrounded
from etlcore.sandbox.answers import plain_values
from etlcore.sandbox.child_process import garbled
from etlcore.sandbox.protocol.replies import LookedUp

_BESIDE_KEY = {DAY: pa.date32(), LOW: pa.int64(), HIGH: pa.int64()}


def asked_in(reply: LookedUp, table: pa.Table | None, flow: Flow, last_origin: int) -> list[Asked]:
    try:
        structure = (flow if reply.store in flow.stores else REFERENCE_FLOW).structure(reply.store)
        fields = None if reply.fields is None else frozenset(structure[name].name for name in reply.fields)
        if table is None:
            return [Asked(reply.store, fields)]
        keys, unfit = {}, set[int]()
        for name in table.column_names:
            if name in _BESIDE_KEY:
                keys[name] = table[name].cast(_BESIDE_KEY[name])
            elif name != ORIGIN:
                field = structure[name]
                keys[field.name], rows = cast_unrounded(plain_values(table[name], field), field.type)
                unfit.update(rows)
        origins = (
            np.asarray(table[ORIGIN].cast(pa.int64()).fill_null(ANYONE))
            if ORIGIN in table.column_names
            else None
        )
        ranged = reply.ranged and structure[reply.ranged].name
    except (KeyError, pa.ArrowException):
        raise garbled() from None
    if origins is not None and ((origins < ANYONE) | (origins > last_origin)).any():
        raise garbled()
    asked = Asked(
        reply.store, fields, pa.table(keys), origins, None, ranged, reply.is_unfit, reply.is_inferred
    )
    return asked.with_unfit(sorted(unfit))
