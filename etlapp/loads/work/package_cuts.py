"""Holds a request whose routines would have given another result if its records had been in one package."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.leases import Lease
from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.warehouse import storage
from etlapp.loads.work.duplicates import RECORDS_OVERWRITTEN
from etlapp.loads.work.scratch_target import ScratchTarget, changed_fields, described
from etlcore.batches import BATCH_BYTES
from etlcore.checks.review.relating import related_by
from etlcore.columns import contiguous
from etlcore.errors import LoadlightError
from etlcore.extraction.grouping import cut_by_key
from etlcore.extraction.keys import columns_behind, key_texts
from etlcore.fields import POSITION, Field
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.remedies import Setting
from etlcore.settlement.tracing import typed
from etlcore.stores.database import connect
from etlcore.stores.snapshot import StoreSnapshot
from etlcore.verification.cuts import MOST_PACKAGES

CUT_MATTERS = MessageKind("W", "WATCH", 10)

MOST_RECORDS = 20_000
ONE_PACKAGE = 1_000_000
_PLACES = pa.schema({"key": pa.string(), "package": pa.int64(), "position": pa.int64()}.items())


def check_package_cuts(lease: Lease, log: MessageLog) -> None:
    request, flow = lease.job.request, lease.job.request.plan.flow
    if request.package_count < 2 or request.mode == REPOST or RECORDS_OVERWRITTEN in log.counts:
        return
    if not (keys := related_by(flow, request.load_name)):
        return
    with ScratchTarget.of(lease) as scratch:
        cuts = _Cuts(request, scratch)
        for key in keys:
            if (packages := cuts.parted(key))[1:] and (differences := cuts.differences(packages)):
                sample = cuts.joined([*packages, *cuts.parted(())])
                settling = next((each for each in keys if each and cuts.is_settled_by(each, sample)), ())
                log.report(_finding(request, differences, settling))
                return


class _Cuts:
    def __init__(self, request: LoadRequest, scratch: ScratchTarget) -> None:
        self._source = request.plan.flow.structure(request.source_name)
        self._kept_together = {self._source[name].name for name in request.settings.semantic_key}
        self._paths = [file["path"] for file in request.packages.values_list("staged", flat=True)]
        self._scratch = scratch

    def parted(self, key: Sequence[str]) -> list[pa.Table]:
        """A sample of the records whose key stands in several packages, cut as they were."""
        if self._kept_together and self._kept_together <= set(key):
            return []
        sql = f"""
            SELECT package, position FROM (SELECT * REPLACE (hash(key) AS key) FROM places)
            WINDOW same AS (PARTITION BY key)
            QUALIFY min(package) OVER same < max(package) OVER same AND {MOST_RECORDS // MOST_PACKAGES}
                >= row_number() OVER (PARTITION BY key, package ORDER BY position)
            ORDER BY key, position LIMIT {MOST_RECORDS}"""
        with connect(storage()) as database:
            places = self._places([self._source[name] for name in key])
            database.register("places", pa.RecordBatchReader.from_batches(_PLACES, places))
            found = database.sql(sql).fetchall()
        chosen: dict[int, list[int]] = {}
        for package, position in found:
            if package in chosen or len(chosen) < MOST_PACKAGES:
                chosen.setdefault(package, []).append(position)
        parts: dict[int, pa.Table] = {}
        for package, positions in chosen.items():
            if sum(rows.nbytes for rows in parts.values()) < 2 * BATCH_BYTES:
                parts[package] = self._records(package, positions)
        return [parts[package] for package in sorted(parts) if parts[package].num_rows]

    def differences(self, packages: list[pa.Table]) -> list[dict[str, Any]]:
        """Between these packages and one of them all, but for what chance or the clock changes anyway."""
        together = [self.joined(packages)]
        with suppress(LoadlightError):  # A routine may refuse the sample, which proves nothing.
            whole = self._built(together)
            if not (found := self._scratch.differences(whole, self._built(packages))):
                return []
            noise = self._scratch.differences(whole, self._built(together))
            unsteady = {name for each in noise for name in changed_fields(each)}
            return [each for each in found if changed_fields(each) - unsteady]
        return []

    def joined(self, packages: list[pa.Table]) -> pa.Table:
        """Each record once, in the order of the source."""
        rows = pa.concat_tables(packages, promote_options="permissive")
        return rows.take(np.unique(rows[POSITION].to_numpy(), return_index=True)[1])

    def is_settled_by(self, key: Sequence[str], rows: pa.Table) -> bool:
        fields, size = [self._source[name] for name in key], ceil(rows.num_rows / MOST_PACKAGES)
        is_new = set(key) != self._kept_together
        return is_new and not self.differences(list(cut_by_key(iter([rows]), fields, size, storage())))

    def _places(self, fields: Sequence[Field]) -> Iterator[pa.RecordBatch]:
        for number, path in enumerate(self._paths if fields else self._paths[:MOST_PACKAGES]):
            staged = storage().read_arrow(path, [*columns_behind(fields), POSITION])
            staged = staged if fields else staged.slice(0, MOST_RECORDS // MOST_PACKAGES)
            keys = contiguous(key_texts(staged, fields)) if fields else pa.repeat("", staged.num_rows)
            columns = [keys, pa.repeat(number, staged.num_rows), contiguous(staged[POSITION])]
            yield pa.RecordBatch.from_arrays(columns, schema=_PLACES)

    def _records(self, package: int, positions: list[int]) -> pa.Table:
        staged = storage().read_arrow(self._paths[package])
        return typed(staged.filter(pc.is_in(staged[POSITION], pa.array(positions))), self._source)

    def _built(self, packages: list[pa.Table]) -> StoreSnapshot:
        return self._scratch.built([self._scratch.made(packages)])


def _finding(request: LoadRequest, differences: list[dict[str, Any]], key: tuple[str, ...]) -> Finding:
    path, remedies = ("loads", request.load_name), []
    if key:
        label = f"Keep the records of one {', '.join(key)} in one package"
        remedies.append(Setting(label, (*path, "semantic_key"), list(key)))
    if request.read <= ONE_PACKAGE > request.settings.package_size:
        label = f"Read up to {ONE_PACKAGE:,} records as one package"
        remedies.append(Setting(label, (*path, "package_size"), ONE_PACKAGE))
    cause = "A routine relates records that stand in different packages. In a sample, that changes the result"
    advice = (
        'A routine sees one package at a time. A "semantic_key" on the load keeps related records together.'
    )
    examples = tuple(map(described, differences[:EXAMPLES]))
    return Finding(CUT_MATTERS, cause, len(differences), "row", examples, None, advice, tuple(remedies))
