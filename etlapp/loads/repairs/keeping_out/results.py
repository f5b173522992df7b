"""Takes the rows that must stay out from what a request delivers."""

from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.error_stack.stacking import HeldBack
from etlapp.loads.repairs.history import Standing
from etlapp.loads.repairs.keeping_out.files import removed_lines
from etlapp.loads.repairs.keeping_out.reversals import needless_reversals
from etlapp.loads.steps.context import RunContext, packages_of
from etlapp.loads.steps.outputs import rows_writer
from etlapp.loads.warehouse import storage
from etlcore.messages import MessageLog
from etlcore.stores.activation.results import read_result
from etlcore.stores.layout import PART, ROW
from etlcore.stores.state import Output


def keep_out(context: RunContext, output: Output, held: HeldBack, log: MessageLog) -> dict[int, Standing]:
    """Adds to `held`. Gives the request's rewrite of itself, by which they stay out of a rebuild too."""
    found = chain(needless_reversals(context, output, log), removed_lines(context, output, log))
    if not (tables := [rows.select([PART, ROW]) for rows in found if rows]):
        return {}
    places, write, files = pa.concat_tables(tables), rows_writer(context, f"kept-out-{context.number}"), []
    own = packages_of(context, "result")
    numbers = [
        each.number for each in own if held.by_package.get(each.number, {"result": each.result})["result"]
    ]
    for part in sorted(pc.unique(places[PART]).to_pylist()):
        rows = read_result(storage(), output.files[part])
        is_out = np.zeros(rows.num_rows, bool)
        is_out[places.filter(pc.equal(places[PART], part))[ROW].to_numpy()] = True
        files.append(write(rows.filter(is_out)))
        rest = None if is_out.all() else write(rows.filter(~is_out)).content()
        waiting = held.by_package.get(numbers[part], {"rejects": None, "rows": 0})
        held.by_package[numbers[part]] = waiting | {
            "result": rest,
            "kept_out": waiting.get("kept_out", 0) + files[-1].rows,
        }
    return {context.number: Standing([], context.number, [Output(context.number, files, output.writes)])}
