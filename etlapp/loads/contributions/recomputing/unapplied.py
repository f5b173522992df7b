"""What the waiting entries of the error stack tell of a load's target, where no contributions do.

An earlier release ran every image through the rules, so that before images may wait too.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.contributions.entries import Entries, KnownEntry
from etlapp.loads.models import LoadRequest
from etlapp.loads.models.notes import Entry
from etlapp.loads.steps.context import RunContext, version_before
from etlapp.loads.steps.readers import activations_after
from etlcore.columns import arrow_schema, contiguous
from etlcore.fields import RECORDMODE
from etlcore.publishing import tracing
from etlcore.publishing.contributions.files import ALONG, CAUSE, ORIGIN, PLACE
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.rejects import restaged
from etlcore.staging.keys import key_texts
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import ChangeLog
from etlcore.transform.effect import effect_of


class Unapplied:
    def __init__(self, context: RunContext, shape: Shape, entries: Entries, source: StoreReader) -> None:
        self._context, self._entries, self._source = context, entries, source
        self._structure, self._layout = shape.layout.source, shape.layout
        self.outdated: list[Entry] = []  # A later state of their records has been loaded.
        self._first: dict[str, KnownEntry] = {}  # Of each key whose present state waits.
        if shape.has_states and (waiting := entries.waiting):
            self._sort(waiting)

    def earlier_states(self) -> Iterator[pa.Table]:
        """The records that the target still has in place of those that wait, with CAUSE, ORIGIN and PLACE."""
        by_request = defaultdict[int, dict[str, KnownEntry]](dict)
        for key, entry in self._first.items():
            by_request[entry.request][key] = entry
        context = self._context
        overwrites = not effect_of(context.flow, context.load_name).accumulates
        for number, own in sorted(by_request.items()):
            images = [self._typed([each for each in own.values() if _is_reversal(each)])]
            if overwrites and (later := {key: each for key, each in own.items() if not _is_reversal(each)}):
                images += self._before_images(LoadRequest.objects.get(pk=number), later)
            rows = tracing.negated(pa.concat_tables(images), self._structure.key_figures)
            for name, value in {RECORDMODE: "", CAUSE: ALONG, ORIGIN: number, PLACE: 0}.items():
                rows = rows.append_column(name, pa.repeat(value, rows.num_rows))
            rows = self._entries.applied_to(rows).drop_columns(PLACE)
            yield rows.append_column(PLACE, rows[ORIGIN])

    def _sort(self, waiting: list[KnownEntry]) -> None:
        keys, by_key = self._entries.keys_as_read([each.as_read for each in waiting]), defaultdict(list)
        for key, entry in zip(self._keys(keys), waiting, strict=True):
            by_key[key].append(entry)
        by = list(self._layout.by)
        rows = self._source.read(matching=keys.rename_columns(by)) if by else self._source.read()
        present = dict(zip(self._keys(rows), self._values(rows), strict=True))
        lasts = self._values(self._typed([own[-1] for own in by_key.values()]))
        for (key, own), last in zip(by_key.items(), lasts, strict=True):
            if present.get(key) == (None if _is_reversal(own[-1]) else last):
                self._first[key] = own[0]
            else:
                self.outdated += [each.name for each in own]

    def _before_images(self, request: LoadRequest, entries: dict[str, KnownEntry]) -> Iterator[pa.Table]:
        """The one that came with each of these after images."""
        if not request.pointer_before:
            return
        read = activations_after(request.source_id, version_before(request)).filter(
            pk__lte=request.source_version
        )
        logs = list(map(ChangeLog.model_validate, read.values_list("changes", flat=True)))
        awaited = dict(zip(entries, self._values(self._typed(list(entries.values()))), strict=True))
        befores: dict[str, pa.Table] = {}
        for images in replace(self._source, changes=logs).scan_changes():
            keys = contiguous(key_texts(self._layout.keys_of(images), self._layout.key_fields))
            rows = images.filter(pc.is_in(keys, pa.array(awaited, pa.string())))
            found = zip(self._keys(rows), self._values(rows), rows[RECORDMODE].to_pylist(), strict=True)
            for index, (key, values, mode) in enumerate(found):
                if mode == "X":
                    befores[key] = rows.slice(index, 1).select(self._structure.names)
                elif (before := befores.pop(key, None)) and awaited.get(key) == values:
                    del awaited[key]
                    yield before.cast(arrow_schema(self._structure))

    def _typed(self, entries: list[KnownEntry]) -> pa.Table:
        names = self._structure.names
        rows = tracing.typed(restaged([each.as_read for each in entries], names), self._structure)
        return rows.select(names).cast(arrow_schema(self._structure))

    def _keys(self, rows: pa.Table) -> list[str]:
        return key_texts(self._layout.keys_of(rows), self._layout.key_fields).to_pylist()

    def _values(self, rows: pa.Table) -> list[str]:
        return key_texts(rows, self._structure.fields).to_pylist()


def _is_reversal(entry: KnownEntry) -> bool:
    return entry.as_read.values.get(RECORDMODE) in ("X", "R")
