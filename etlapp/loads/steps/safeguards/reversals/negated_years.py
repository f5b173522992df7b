"""A year that is a whole number counts as a key figure, so a before image would leave as the year -2026."""

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest
from etlapp.loads.warehouse import storage
from etlcore.fields import RECORDMODE
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.remedies import Setting
from etlcore.stores.state import Output
from etlcore.transform.compiled import compile_load
from etlcore.transform.reversals import is_reversal, turn_of

YEAR_NEGATED = MessageKind("W", "WATCH", 16)

_FIRST_YEAR, _LAST_YEAR = 1950, 2100


def report_negated_years(request: LoadRequest, output: Output, log: MessageLog) -> None:
    """For a destination. Loads from a store know which of its numbers are negated."""
    flow, target = request.plan.flow, request.plan.flow.structure(request.target.name)
    if target.key or not (
        request.pointer_before and request.source_store_id and target.name in flow.destinations
    ):
        return
    turned = turn_of(flow, compile_load(flow, request.load_name)).results
    specs = flow.destinations[target.name].fields
    names = [n for n in sorted(turned) if target[n].type.kind == "int" and specs[n].key_figure is None]
    tables = (storage().read_parquet(file.path, [*names, RECORDMODE]) for file in output.files if names)
    reversals = [rows.filter(is_reversal(rows)) for rows in tables]
    for name in names if reversals else ():
        values = pa.concat_tables(reversals)[name].drop_null()
        if not len(values) or pc.min(values).as_py() < -_LAST_YEAR or pc.max(values).as_py() > -_FIRST_YEAR:
            continue
        path = ("destinations", target.name, "fields", name)
        remedies = tuple(
            Setting(
                label,
                path,
                specs[name].model_copy(update={"key_figure": is_figure}).model_dump(exclude_defaults=True),
            )
            for label, is_figure in (
                (f"Keep the sign of {name}", False),
                (f"Negate {name} as an amount", True),
            )
        )
        cause = f"{name} looks like a year, but counts as a key figure, which a before image negates"
        log.report(
            Finding(YEAR_NEGATED, cause, len(values), examples=(f"{name} {values[0]}",), remedies=remedies)
        )
