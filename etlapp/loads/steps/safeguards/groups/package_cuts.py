"""Holds a request whose routines would have given another result if its records had been in one package."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.repeats.duplicates import RECORDS_OVERWRITTEN
from etlapp.loads.steps.safeguards.scratch_target import MOST_RECORDS, MOST_TOGETHER, ScratchTarget, described
from etlapp.loads.warehouse import storage
from etlcore.checks.review.relating import rarely_related_by, related_by
from etlcore.columns import contiguous
from etlcore.dryruns.verification.cuts import MOST_PACKAGES
from etlcore.errors import LoadlightError
from etlcore.fields import POSITION, Field
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing.tracing import typed
from etlcore.remedies import Setting
from etlcore.staging.grouping import cut_by_key
from etlcore.staging.keys import columns_behind, key_texts
from etlcore.storage.batches import BATCH_BYTES
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.reader import StoreReader

CUT_MATTERS = MessageKind("W", "WATCH", 10)

ONE_PACKAGE = 1_000_000
_PLACES = pa.schema({"key": pa.string(), "package": pa.int64(), "position": pa.int64()}.items())


def check_package_cuts(context: RunContext, log: MessageLog) -> None:
    request, flow = context.request, context.request.plan.flow
    if request.package_count < 2 or request.mode == REPOST or RECORDS_OVERWRITTEN in log.counts:
        return
    if not (keys := related_by(flow, request.load_name)):
        return
    with ScratchTarget.of(context) as scratch:
        cuts = _Cuts(request, scratch)
        for packages in chain(map(cuts.parted, keys), cuts.beyond_samples()):
            if packages[1:] and (differences := cuts.differences(packages)):
                sample = cuts.joined([*packages, *cuts.parted(())])
                settling = next((each for each in keys if each and cuts.is_settled_by(each, sample)), ())
                log.report(_finding(request, differences, settling))
                return


class _Cuts:
    def __init__(self, request: LoadRequest, scratch: ScratchTarget) -> None:
        self._source = request.plan.flow.structure(request.source_name)
        self._kept_together = {self._source[name].name for name in request.settings.semantic_key}
        self._paths = [file["path"] for file in request.packages.values_list("staged", flat=True)]
        self._request, self._scratch = request, scratch

    def parted(self, key: Sequence[str]) -> list[pa.Table]:
        """A sample of the records whose key stands in several packages, cut as they were."""
        if self._is_whole(key):
            return []
        sql = f"""
            SELECT package, position FROM (SELECT * REPLACE (hash(key) AS key) FROM places)
            WINDOW same AS (PARTITION BY key)
            QUALIFY min(package) OVER same < max(package) OVER same AND {MOST_RECORDS // MOST_PACKAGES}
                >= row_number() OVER (PARTITION BY key, package ORDER BY position)
            ORDER BY key, position LIMIT {MOST_RECORDS}"""
        found = self._found(sql, key)
        chosen: dict[int, list[int]] = {}
        for package, position in zip(*found.to_pydict().values(), strict=True):
            if package in chosen or len(chosen) < MOST_PACKAGES:
                chosen.setdefault(package, []).append(position)
        parts: dict[int, pa.Table] = {}
        for package, positions in chosen.items():
            if sum(rows.nbytes for rows in parts.values()) < 2 * BATCH_BYTES:
                parts[package] = self._records(package, pa.array(positions))
        return [parts[package] for package in sorted(parts) if parts[package].num_rows]

    def beyond_samples(self) -> Iterator[list[pa.Table]]:
        """All records if they fit into one package, or else all groups where a single one may differ."""
        request, first = self._request, storage().read_arrow(self._paths[0])
        keys = rarely_related_by(request.plan.flow, request.load_name)
        is_sampled = len(self._paths) <= MOST_PACKAGES and request.read <= MOST_RECORDS // MOST_PACKAGES
        if is_sampled or (keys and all(map(self._is_whole, keys))):
            return
        most = max(1, min(MOST_TOGETHER, 4 * BATCH_BYTES * len(first) // (first.nbytes + 1)))
        if request.read <= most:
            yield list(filter(len, (typed(storage().read_arrow(path), self._source) for path in self._paths)))
            return
        for key in keys:
            yield from () if self._is_whole(key) else self._whole_groups(key, most)

    def _whole_groups(self, key: Sequence[str], most: int) -> Iterator[list[pa.Table]]:
        """The records whose key stands in several packages, about `most` at a time."""
        sql = f"""
            SELECT (rank() OVER (ORDER BY first, key) - 1) // {most} AS turn, package, position FROM (
                SELECT *, min(package) OVER same AS first
                FROM (SELECT * REPLACE (hash(key) AS key) FROM places) WINDOW same AS (PARTITION BY key)
                QUALIFY first < max(package) OVER same AND count(*) OVER same <= {most}
            )"""
        lists = f"SELECT turn, package, list(position) AS positions FROM ({sql}) GROUP BY ALL"
        found = self._found(f"{lists} ORDER BY turn, package", key)
        for turn in found["turn"].unique():
            own = found.filter(pc.equal(found["turn"], turn))
            parts = zip(own["package"].to_pylist(), own["positions"], strict=True)
            yield list(filter(len, (self._records(package, at.values) for package, at in parts)))

    def differences(self, packages: list[pa.Table]) -> list[dict[str, Any]]:
        """Between these packages and one of them all, but for what chance or the clock changes anyway."""
        together = [self.joined(packages)]
        with suppress(LoadlightError):  # A routine may refuse the sample, which proves nothing.
            whole = self._built(together)
            if self._scratch.differences(whole, apart := self._built(packages)):
                return self._scratch.steady_differences(whole, self._built(together), apart)
        return []

    def joined(self, packages: list[pa.Table]) -> pa.Table:
        """Each record once, in the order of the source."""
        rows = pa.concat_tables(packages, promote_options="permissive")
        return rows.take(np.unique(rows[POSITION].to_numpy(), return_index=True)[1])

    def is_settled_by(self, key: Sequence[str], rows: pa.Table) -> bool:
        fields, size = [self._source[name] for name in key], ceil(rows.num_rows / MOST_PACKAGES)
        is_new = set(key) != self._kept_together
        return is_new and not self.differences(list(cut_by_key(iter([rows]), fields, size, storage())))

    def _is_whole(self, key: Sequence[str]) -> bool:
        return bool(self._kept_together) and self._kept_together <= set(key)

    def _found(self, sql: str, key: Sequence[str]) -> pa.Table:
        with connect(storage()) as database:
            places = self._places([self._source[name] for name in key])
            database.register("places", pa.RecordBatchReader.from_batches(_PLACES, places))
            return database.sql(sql).to_arrow_table()

    def _places(self, fields: Sequence[Field]) -> Iterator[pa.RecordBatch]:
        for number, path in enumerate(self._paths if fields else self._paths[:MOST_PACKAGES]):
            staged = storage().read_arrow(path, [*columns_behind(fields), POSITION])
            staged = staged if fields else staged.slice(0, MOST_RECORDS // MOST_PACKAGES)
            keys = contiguous(key_texts(staged, fields)) if fields else pa.repeat("", staged.num_rows)
            columns = [keys, pa.repeat(number, staged.num_rows), contiguous(staged[POSITION])]
            yield pa.RecordBatch.from_arrays(columns, schema=_PLACES)

    def _records(self, package: int, positions: pa.Array) -> pa.Table:
        staged = storage().read_arrow(self._paths[package])
        return typed(staged.filter(pc.is_in(staged[POSITION], positions)), self._source)

    def _built(self, packages: list[pa.Table]) -> StoreReader:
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
