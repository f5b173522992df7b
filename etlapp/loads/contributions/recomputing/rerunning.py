"""A delta load's whole source as it was at the pointer, to be run again outside any request."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain

import pyarrow as pa

from etlapp.loads.contributions.entries import Entries
from etlapp.loads.contributions.kept import Kept
from etlapp.loads.contributions.reading.reworking import Reworking
from etlapp.loads.contributions.recomputing.unapplied import Unapplied
from etlapp.loads.contributions.sources import source_at
from etlapp.loads.following.unfollowed import reads_unfollowed
from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.cutting import cut
from etlapp.loads.steps.readers import activations_after
from etlapp.loads.warehouse import storage
from etlapp.modeling.catalog import active_flow
from etlcore.checks.reading import uses_time
from etlcore.messages import MessageLog
from etlcore.publishing.contributions.reworks import alike
from etlcore.publishing.contributions.shapes import Shape
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import ChangeLog


class Rerun:
    """`deltas` are the load's green ones. The last has left the pointer at the source's `version`."""

    def __init__(self, context: RunContext, deltas: list[LoadRequest], version: int) -> None:
        self._context, self._shape, self._version = context, Shape(context.flow, context.load_name), version
        inits = (
            index for index, each in enumerate(deltas) if not each.pointer_before or each.is_without_data
        )
        self._deltas = deltas[max(inits, default=0) :]

    @cached_property
    def source(self) -> StoreReader:
        return source_at(self._context, self._version)

    @cached_property
    def unapplied(self) -> Unapplied:
        return Unapplied(self._context, self._shape, Entries(self._context, self._shape), self.source)

    @cached_property
    def unfollowed(self) -> set[str]:
        """The stores that each record has to see as its request did."""
        return reads_unfollowed(active_flow().overlaid(self._context.flow), self._context.load_name)

    def packages(self) -> Iterator[pa.Table]:
        """With the corrections of the error stack. Where it matters, each says which request it runs as."""
        return cut(self._context.flow, self._context.load_name, self._records())

    def _records(self) -> Iterator[pa.Table]:
        context, shape = self._context, self._shape
        is_timed = uses_time(context.flow, context.load_name) or bool(self.unfollowed)
        with connect(storage()) as database:
            reworking = Reworking(context, database, shape, Kept(), self.source)
            reworking.want_all(self._deltas[0].pk, list(self._logs()))
            # Where the last record wins, their order counts for more than full packages do.
            by_origin = is_timed and context.settings.duplicates != "last"
            records = reworking.records(Entries(context, shape), by_origin, MessageLog())
            yield from alike(shape, chain(records, self.unapplied.earlier_states()), is_timed)

    def _logs(self) -> Iterator[tuple[int, ChangeLog]]:
        """The change log tells which request has read each record last."""
        for before, request in zip(self._deltas, self._deltas[1:], strict=False):
            versions = activations_after(self._context.source_id, before.source_version)
            for log in versions.filter(pk__lte=request.source_version).values_list("changes", flat=True):
                yield request.pk, ChangeLog.model_validate(log)
