"""The rows that a full load or a snapshot rightly leaves standing, though it does not write them."""

from collections.abc import Iterator, Sequence
from functools import cache

import pyarrow as pa

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.error_stack.waiting_keys import waiting_keys
from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.keys.key_history import KeyReader
from etlapp.loads.warehouse import storage
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.storage.duckdb_connection import connect, quote_all
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import effect_of


class StandingRows:
    """No recomputed key is among them, so they excuse only a row that would be surplus."""

    def __init__(self, context: RunContext, requests: Sequence[LoadRequest]) -> None:
        self._context, self._requests, self._reader = context, requests, KeyReader(context)
        self.under_other_filters = 0

    def keys(self, recomputed: Sequence[Output]) -> Iterator[pa.Table]:
        context = self._context
        if context.mode == "delta" or not effect_of(context.flow, context.load_name).only_overwrites:
            return
        due = self._as_written([file for output in recomputed for file in output.files])
        if context.source_name not in context.flow.stores:
            entries = Stack.of(context).waiting.values("request")
            for request in LoadRequest.objects.filter(pk__in=entries):
                yield self._left([self._as_written(waiting_keys(context, request))], due)
        if numbers := self._with_other_filter():
            history = [*filter(None, map(self._reader.written, self._requests))]
            keys = self._left(history, due, f"own.{REQUEST} IN {numbers}")
            self.under_other_filters = keys.num_rows
            yield keys

    def _with_other_filter(self) -> list[int]:
        """Each has read another share of the source. A load without a filter answers for all shares."""
        settings = self._context.settings
        if settings.mode != "full" or not settings.filter:
            return []
        filter_of = cache(lambda plan, load: self._reader.flow_of(plan).loads[load].filter)
        others = (
            each for each in self._requests if filter_of(each.plan_id, each.load_name) != settings.filter
        )
        return [each.pk for each in others]

    def _as_written(self, rows: Sequence[ResultFile]) -> Written:
        return Written(0, {name: name for name in self._reader.target.key}, rows)

    def _left(self, history: Sequence[Written], due: Written, condition: str = "true") -> pa.Table:
        target = self._reader.target
        own, recomputed = (select_keys(storage(), target, each) for each in (history, [due]))
        same_key = same_values((target[name] for name in target.key), "own", "due")
        sql = f"""
            SELECT {quote_all(target.key)} FROM ({own}) AS own ANTI JOIN ({recomputed}) AS due ON {same_key}
            WHERE own.{IS_THERE} AND {condition}"""
        with connect(storage()) as database:
            return database.sql(sql).to_arrow_table()
