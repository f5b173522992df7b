"""A table's or an extractor's delta into rows that several records share, or into a minimum or a maximum."""

from collections.abc import Iterator

import pyarrow as pa

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.groups.earlier_records import EarlierRecords
from etlapp.loads.steps.safeguards.pointers.purged_records import check_purged_records
from etlapp.loads.steps.safeguards.repeats.duplicates import RECORDS_OVERWRITTEN
from etlapp.loads.steps.safeguards.reversals.replaced_states import ReplacedStates, has_extremes
from etlapp.loads.steps.safeguards.trials import Trials
from etlcore.messages import Finding, MessageLog
from etlcore.publishing.drift.watch import fixed_by_filter
from etlcore.remedies import RELOAD, Setting
from etlcore.staging.cutting import cut_packages, numbered
from etlcore.stores.state import Output
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import Effect, effect_of
from etlcore.transform.keys import copied_fields, fields_behind_key


def check_table_delta(context: RunContext, effect: Effect, output: Output, log: MessageLog) -> None:
    request, flow = context.request, context.request.plan.flow
    check_purged_records(request, log)
    if not (request.mode == "delta" and request.pointer_before and request.read):
        return
    changes_rows = request.filtered or any(file.rows for file in output.files)
    is_shared = _shares_rows(request, effect) and changes_rows
    if not (is_shared or _keeps_extremes(request)):
        return
    source = flow.structure(request.source_name)
    earlier = EarlierRecords(request, source.key)
    with Trials.of(context) as trials:
        delta = _TableDelta(request, effect, output, trials, earlier)
        if not is_shared:
            advice = (
                "A delta cannot work such a row out anew. If this comes often, keep the records of "
                f"{source.name} in a standard store, and work the value out when you query it."
            )
            delta.check_extremes(log, advice, RELOAD)
            return
        delta.check_rows(log)
    is_open = request.settings.duplicates != "last" and RECORDS_OVERWRITTEN not in log.counts
    if is_open and (rows := earlier.forgotten_rows(output)):
        cause = f"Rows of {request.target.name} are written again, maybe by other records of {source.name}"
        advice = (
            "Housekeeping has removed the records that wrote them. To keep every record, give "
            f"{request.target.name} the key {', '.join(source.key)}. If each row has only one record, "
            'or the last one should win, set "duplicates: last" on the load.'
        )
        last = Setting("Let the last record win", ("loads", request.load_name, "duplicates"), "last")
        log.report(
            Finding(RECORDS_OVERWRITTEN, cause, rows.count, "row", rows.examples, None, advice, (last,))
        )


def compares_states(request: LoadRequest) -> bool:
    """Whether the deltas of its load are checked against the records that earlier ones have staged."""
    return _keeps_extremes(request) or _shares_rows(request, effect_of(request.plan.flow, request.load_name))


def _keeps_extremes(request: LoadRequest) -> bool:
    flow, name = request.plan.flow, request.source_name
    delta = flow.delta_of(name)
    return bool(delta and delta.image == "new_status" and flow.structure(name).key) and has_extremes(request)


def _shares_rows(request: LoadRequest, effect: Effect) -> bool:
    flow, name = request.plan.flow, request.source_name
    if not flow.delta_of(name) or not effect.only_overwrites:
        return False
    source, behind = flow.structure(name), fields_behind_key(compile_load(flow, request.load_name))
    told = {*behind.names, *fixed_by_filter(flow, request.load_name, source)}
    return behind.is_complete and not set(source.key) <= told


class _TableDelta(ReplacedStates):
    """The records that earlier requests have staged tell the table's earlier and present states."""

    def __init__(
        self,
        request: LoadRequest,
        effect: Effect,
        output: Output,
        trials: Trials,
        earlier: EarlierRecords,
    ) -> None:
        super().__init__(request, effect, output, trials)
        self._earlier, self._changes = earlier, pa.concat_tables(earlier.changes())
        self._replaced = list(earlier.sharing(earlier.identity, self._changes))

    def _withdrawals(self) -> Iterator[pa.Table]:
        return cut_packages(numbered(self._replaced), self._request.settings.package_size)

    def _present(self) -> Iterator[pa.Table]:
        earlier, changes = self._earlier, self._changes
        chain = compile_load(self._flow, self._request.load_name)
        names = sorted(set(copied_fields(chain, self._target.key).values()))
        found = earlier.sharing(names, pa.concat_tables([changes, *self._replaced]))
        rows = earlier.after(pa.concat_tables([changes[:0], *found]), changes)
        return cut_packages(numbered([rows]), self._request.settings.package_size)
