"""Running only some of a request's records again. Routines still see the others, as they did then."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.steps.context import RunContext
from etlcore.columns import contiguous
from etlcore.fields import ONLOOKER
from etlcore.publishing.repairs.overlaps import passes
from etlcore.publishing.repairs.removals import Selections
from etlcore.transform.compiled import routines_of


def chosen(
    context: RunContext,
    batches: Iterable[pa.Table],
    selection: Selections,
    covers: Sequence[Sequence[Selections]] = (),
) -> Iterator[pa.Table]:
    """The records that pass the selection, and lie inside none of the covers."""
    source = context.flow.structure(context.source_name)
    names = {name.casefold() for cover in ([selection], *covers) for each in cover for name in each}
    parts_groups = not names <= {name.casefold() for name in context.settings.semantic_key}
    needs_others = parts_groups and bool(routines_of(context.flow, context.load_name))
    for rows in batches:
        is_out = pc.invert(passes(rows, source, selection))
        for cover in covers:
            is_out = pc.or_(is_out, passes(rows, source, *cover))
        if has_others := ONLOOKER in rows.column_names:
            is_out, rows = pc.or_(is_out, contiguous(rows[ONLOOKER])), rows.drop_columns(ONLOOKER)
        if needs_others or has_others:
            yield rows.append_column(ONLOOKER, is_out)
        elif not is_out.true_count:
            yield rows
        elif rest := rows.filter(pc.invert(is_out)):
            yield rest
