"""An entry of a full load or a snapshot meets its own request's filter, as years are loaded one by one."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import QuerySet

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import LoadRequest, StackEntry
from etlapp.loads.repairs.covering import selections_of
from etlapp.loads.steps.context import Run
from etlcore.fields import PASSES_FILTER, POSITION
from etlcore.publishing.repairs.overlaps import passes


def under_own_filters(
    stack: Stack, entries: QuerySet[StackEntry], batches: Iterable[pa.Table], repost: Run
) -> Iterator[pa.Table]:
    """`batches` has these entries as they are staged."""
    requests = LoadRequest.objects.filter(pk__in=entries.values("request")).select_related("plan")
    filters = {
        request.pk: selections_of(request, stack.source)[0]
        for request in requests
        if request.settings.mode != "delta"
    }
    if not any(filters.values()) and not (
        filters and (repost.settings.filter or stack.flow.loads[stack.name].filter)
    ):
        yield from batches
        return
    requests_by_sequence = dict(entries.values_list("sequence", "request"))
    for rows in batches:
        origins = pa.array(map(requests_by_sequence.get, rows[POSITION].to_pylist()), pa.int64())
        verdicts = pa.nulls(rows.num_rows, pa.bool_())
        for number in filters.keys() & origins.unique().to_pylist():
            passed = passes(rows, stack.source, filters[number])
            verdicts = pc.if_else(pc.equal(origins, number), passed, verdicts)
        yield rows.append_column(PASSES_FILTER, verdicts)
