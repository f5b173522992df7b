"""The records that a delta's load has read before, which the delta itself no longer sees."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import QuerySet

from etlapp.loads.contributions.kept import replaces_states
from etlapp.loads.models import DataPackage, Light, LoadRequest
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.context import version_before
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import StoreReaders, storage
from etlcore.columns import arrow_schema, contiguous, counting, empty_column
from etlcore.fields import DEFECT, POSITION, RECORD, SET_ASIDE
from etlcore.messages import MessageError
from etlcore.publishing.drift.shared_rows import Rows
from etlcore.publishing.keys.ownership import select_owned
from etlcore.publishing.snapshot_deletions import first_keys, make_table
from etlcore.publishing.tracing import mode_column, typed, with_mode
from etlcore.staging.keys import columns_behind, key_texts
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output
from etlcore.transform.reversals import is_reversal


def since_init(request: LoadRequest) -> QuerySet[LoadRequest]:
    """Its load's green requests since the pointer began."""
    route = Route.of(request)
    init = positions.moves_in_force(route).filter(request__isnull=False).first()
    return route.requests().filter(
        state__in=Light.GREEN.states, pk__gte=init.request_id if init else request.pk
    )


class EarlierRecords:
    """A store is read as it was before the delta. Of any other source, only the staged packages are left.

    Records with equal values in `identity` are states of one record. Without it, each one stands by itself.
    """

    def __init__(
        self, request: LoadRequest, identity: Sequence[str], requests: QuerySet[LoadRequest] | None = None
    ) -> None:
        self._request, self._flow, self.identity = request, request.plan.flow, identity
        self._source = self._flow.structure(request.source_name)
        self._mode = mode_column(self._flow, request.load_name)
        # Reversals need no trial then, so the changed records stand beside the store's others.
        self._are_tied = replaces_states(request)
        self._requests = since_init(request) if requests is None else requests

    def changes(self) -> Iterator[pa.Table]:
        """The delta's own records, without the rejected ones."""
        for staged, rejects in self._request.packages.values_list("staged", "rejects"):
            rows = storage().read_arrow(staged["path"])
            if rejects:
                rejected = contiguous(storage().read_arrow(rejects["path"])[RECORD])
                rows = rows.filter(pc.invert(pc.is_in(counting(rows.num_rows, 1), rejected)))
            if self._are_tied and SET_ASIDE in rows.column_names:
                rows = rows.filter(pc.invert(pc.or_(rows[SET_ASIDE], is_reversal(rows))))
            yield self._plain(rows)

    def sharing(self, names: Sequence[str], others: pa.Table) -> Iterator[pa.Table]:
        """The records that have these fields' values in common with one of the others."""
        if self._request.source_store_id:
            return self._stored(names, others)
        found = self._staged(names, others)
        if not self.identity or names == self.identity:
            return self._latest(found)
        # A record may have left the group since.
        keys = [rows.select(self.identity) for rows in found]
        return self._latest(self._staged(self.identity, pa.concat_tables(keys))) if keys else iter(())

    def unread(self) -> Iterator[pa.Table]:
        """The records of which the request itself has read no state."""
        columns = [*columns_behind([self._source[name] for name in self.identity]), POSITION]
        read = [self.texts(rows, self.identity) for rows in staged_rows(self._request, columns)]
        known = pa.chunked_array(read, pa.string()).unique()
        return self._latest(self._staged_with(self.identity, known, is_inverted=True))

    def holders(self) -> set[int]:
        """The requests that have staged the last state of a record."""
        requests = self._requests.filter(has_files=True)
        columns = [*columns_behind([self._source[name] for name in self.identity]), POSITION]
        # Listed here, as the batches are read in another thread.
        files = list(DataPackage.objects.filter(request__in=requests).values_list("request", "staged"))
        schema = pa.schema({"key": pa.string(), "number": pa.int64()})
        batches = (
            pa.record_batch([self.texts(rows, self.identity), pa.repeat(number, len(rows))], schema)
            for number, file in files
            if set(self.identity) <= set((rows := storage().read_arrow(file["path"], columns)).column_names)
        )
        with connect(storage()) as database:
            database.register("read", pa.RecordBatchReader.from_batches(schema, batches))
            lasts = database.sql("SELECT DISTINCT max(number) FROM read GROUP BY key").fetchall()
        return {number for (number,) in lasts}

    def after(self, earlier: pa.Table, changes: pa.Table) -> pa.Table:
        """What a full load would read in place of both."""
        if not self.identity:
            return pa.concat_tables([earlier, changes])
        kept = earlier.filter(pc.invert(self.is_among(earlier, self.identity, changes)))
        return pa.concat_tables([kept, self._standing(changes)])

    def is_among(self, rows: pa.Table, names: Sequence[str], others: pa.Table) -> pa.Array:
        return pc.is_in(self.texts(rows, names), self.texts(others, names))

    def forgotten_rows(self, output: Output) -> Rows | None:
        """The rows that it writes again, and whose earlier records housekeeping has removed."""
        expired = list(self._requests.filter(has_files=False, written__gt=0).values_list("pk", flat=True))
        if self._request.source_store_id or not (expired and output.files):
            return None
        history = KeyHistory(self._request)
        target = history.target
        sql = f"""
            SELECT owned.* FROM ({select_owned(storage(), target, history.own, ())}) AS owned
            SEMI JOIN ({select_incoming(storage(), target, [output])}) AS new
                ON {same_values([target[name] for name in target.key], "owned", "new")}
            WHERE owned.{REQUEST} IN {expired}"""
        with connect(storage()) as database:
            count = make_table(database, "forgotten", sql)
            return Rows(count, first_keys(database, "forgotten", target)) if count else None

    def _stored(self, names: Sequence[str], others: pa.Table) -> Iterator[pa.Table]:
        with suppress(MessageError):  # Housekeeping has removed that version.
            store = StoreReaders(self._flow, version_before(self._request))[self._source.name]
            key = self._source.key
            changed = self._changed_keys if self._are_tied else None
            found: Iterable[pa.Table]
            if not names or store.store.type == "append":  # Only a scan gives its record modes.
                found = (rows.filter(self.is_among(rows, names, others)) for rows in store.scan())
            else:
                found = store.scan_matching(others.select(names))
            if changed is not None:
                found = (rows.filter(pc.invert(pc.is_in(self.texts(rows, key), changed))) for rows in found)
            yield from map(self._plain, filter(len, found))

    @cached_property
    def _changed_keys(self) -> pa.Array:
        texts = [self.texts(rows, self._source.key) for rows in self.changes()]
        return pa.chunked_array(texts, pa.string()).unique()

    def _staged(self, names: Sequence[str], others: pa.Table) -> Iterator[pa.Table]:
        return self._staged_with(names, self.texts(others, names).unique())

    def _staged_with(
        self, names: Sequence[str], texts: pa.Array, is_inverted: bool = False
    ) -> Iterator[pa.Table]:
        """The latest package first."""
        columns = [*columns_behind([self._source[name] for name in names]), POSITION]
        packages = DataPackage.objects.filter(request__in=self._requests.filter(has_files=True))
        for file in list(packages.order_by("-request_id", "-number").values_list("staged", flat=True)):
            keys = storage().read_arrow(file["path"], columns)
            if not set(names) <= set(keys.column_names):
                continue
            is_among = pc.is_in(self.texts(keys, names), texts)
            if (is_wanted := pc.invert(is_among) if is_inverted else is_among).true_count:
                yield self._plain(storage().read_arrow(file["path"]).filter(is_wanted))

    def _latest(self, packages: Iterable[pa.Table]) -> Iterator[pa.Table]:
        seen = pa.array([], pa.string())
        for rows in packages:
            if self.identity:
                keys = self.texts(rows, self.identity)
                rows = self._standing(rows.filter(pc.invert(pc.is_in(keys, seen))))
                seen = pa.concat_arrays([seen, keys]).unique()
            yield rows

    def _standing(self, rows: pa.Table) -> pa.Table:
        if self._source.key:
            keys = self.texts(rows, self.identity).dictionary_encode().indices.to_numpy()
            rows = rows.take(np.sort(rows.num_rows - 1 - np.unique(keys[::-1], return_index=True)[1]))
        return rows.filter(pc.invert(pc.is_in(rows[self._mode], pa.array(["X", "R", "D"]))))

    def texts(self, rows: pa.Table, names: Sequence[str]) -> pa.Array:
        if not (names and rows.num_rows):
            return pa.repeat("", rows.num_rows)
        return contiguous(key_texts(rows, [self._source[name] for name in names])).fill_null("")

    def _plain(self, rows: pa.Table) -> pa.Table:
        """The source's present fields in their types, and the record mode."""
        schema = arrow_schema(self._source)
        if not rows.num_rows:
            rows = schema.empty_table()
        for field in (field for field in self._source if field.name not in rows.column_names):
            is_text = DEFECT in rows.column_names
            empty = pa.repeat("", rows.num_rows) if is_text else empty_column(field.type, rows.num_rows)
            rows = rows.append_column(field.name, empty)
        rows = typed(rows, self._source)
        if self._mode not in rows.column_names:
            rows = with_mode(rows, self._mode, "")
        if self._mode not in schema.names:
            schema = schema.append(pa.field(self._mode, pa.string()))
        return rows.select(schema.names).cast(schema, safe=False)
