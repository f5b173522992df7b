"""A table's or an extractor's delta into a target whose key lacks part of the source's key."""

from collections.abc import Iterator

import pyarrow as pa

from etlapp.loads.leases import Lease
from etlapp.loads.models import LoadRequest
from etlapp.loads.work.duplicates import RECORDS_OVERWRITTEN
from etlapp.loads.work.earlier_records import EarlierRecords
from etlapp.loads.work.store_deltas import StoreDelta
from etlapp.loads.work.trials import Trials
from etlcore.extraction.cutting import cut_packages, numbered
from etlcore.messages import Finding, MessageLog
from etlcore.remedies import Setting
from etlcore.settlement.effect import Effect
from etlcore.settlement.watch import fixed_by_filter
from etlcore.stores.state import Delivery
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import copied_fields, fields_behind_key


def check_table_delta(lease: Lease, effect: Effect, delivery: Delivery, log: MessageLog) -> None:
    request, flow = lease.job.request, lease.job.request.plan.flow
    spec, source = flow.sources.get(request.source_name), flow.structure(request.source_name)
    if not (getattr(spec, "delta", None) and request.mode == "delta" and request.pointer_before):
        return
    if not effect.overwrites or effect.accumulates or not any(file.rows for file in delivery.files):
        return
    behind = fields_behind_key(compile_load(flow, request.load_name))
    told = {*behind.names, *fixed_by_filter(flow, request.load_name, source)}
    if not behind.is_complete or set(source.key) <= told:
        return
    earlier = EarlierRecords(request, source.key)
    with Trials.of(lease) as trials:
        _TableDelta(request, effect, delivery, trials, earlier).check_rows(log)
    is_open = request.settings.duplicates != "last" and RECORDS_OVERWRITTEN not in log.counts
    if is_open and (rows := earlier.forgotten_rows(delivery)):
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


class _TableDelta(StoreDelta):
    """The records that earlier requests have staged stand in for a store's before images and rows."""

    def __init__(
        self,
        request: LoadRequest,
        effect: Effect,
        delivery: Delivery,
        trials: Trials,
        earlier: EarlierRecords,
    ) -> None:
        super().__init__(request, effect, delivery, trials)
        self._earlier, self._changes = earlier, pa.concat_tables(earlier.changes())
        self._replaced = list(earlier.sharing(earlier.identity, self._changes))

    def _withdrawals(self) -> Iterator[pa.Table]:
        return cut_packages(numbered(self._replaced), self._request.settings.package_size)

    def _as_first_read(self, reversals: pa.Table) -> pa.Table:
        return reversals

    def _present(self) -> Iterator[pa.Table]:
        earlier, changes = self._earlier, self._changes
        names = sorted(set(copied_fields(self._chain, self._target.key).values()))
        found = earlier.sharing(names, pa.concat_tables([changes, *self._replaced]))
        rows = earlier.after(pa.concat_tables([changes[:0], *found]), changes)
        return cut_packages(numbered([rows]), self._request.settings.package_size)
