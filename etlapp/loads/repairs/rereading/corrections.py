"""What people have corrected in the error stack stays, when a record is read anew."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import QuerySet

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import LoadRequest, StackEntry
from etlapp.loads.repairs.records import records_of
from etlapp.loads.steps.context import RunContext
from etlcore.casting import as_text
from etlcore.fields import POSITION, Field, Structure
from etlcore.publishing.rejects import SourceRecord, is_mended, restaged, source_records, with_corrections
from etlcore.publishing.tracing import typed
from etlcore.staging.notation.canonical import Notation


@dataclass(frozen=True)
class Correction:
    before: SourceRecord
    after: SourceRecord

    def applied_to(self, record: SourceRecord, source: Structure) -> SourceRecord:
        names = [name for name, text in self.after.values.items() if text != self.before.values.get(name)]
        own = {name: self._text(source[name], record) for name in names if source.find(name)}
        others = (text for name, text in record.values.items() if name not in own)
        is_sound = (
            record.defect
            and not self.after.defect
            and (
                record.values == self.before.values
                or is_mended(record.defect, {name: record.values[name] for name in own}, others)
            )
        )
        return replace(record, values={**record.values, **own}, defect="" if is_sound else record.defect)

    def _text(self, field: Field, record: SourceRecord) -> str:
        """It was written in the entry's notation."""
        text = self.after.values[field.name]
        if field.type.is_text or record.notation == self.after.notation or not text:
            return text
        value = typed(restaged([self.after], [field.name]), Structure("", (field,)))
        if not value.num_rows:
            return text
        text = as_text(value[field.name])[0].as_py() or ""
        decimal = Notation.parse(record.notation or "").decimal_of(field)
        return text.replace(".", decimal) if field.type.is_number else text


def corrections_in(stack: Stack, entries: QuerySet[StackEntry]) -> Iterator[Correction]:
    """Their records have the entries' sequences as positions."""
    for lists in zip(stack.records(entries, as_read=True), stack.records(entries), strict=True):
        yield from map(Correction, *lists)


def entries_among(
    stack: Stack, entries: QuerySet[StackEntry], batches: Iterable[pa.Table]
) -> Iterator[SourceRecord]:
    """The entries of one request, made anew from its records."""
    sequences = dict(entries.values_list("position", "sequence"))
    corrections = {each.after.position: each for each in corrections_in(stack, entries)}
    for rows in batches:
        for record in source_records(_at(rows, sequences), stack.source):
            sequence = sequences[record.position]
            yield replace(corrections[sequence].applied_to(record, stack.source), position=sequence)


def with_settled(
    context: RunContext, request: LoadRequest, batches: Iterable[pa.Table]
) -> Iterator[pa.Table]:
    """With the corrections that the request has taken over from the entries of earlier ones."""
    source, found = context.flow.structure(context.source_name), _settled(context, request)
    for rows in batches:
        records = source_records(_at(rows, found), source)
        yield with_corrections(
            rows, [found[each.position].applied_to(each, source) for each in records], source
        )


def _settled(context: RunContext, request: LoadRequest) -> dict[int, Correction]:
    entries = StackEntry.objects.filter(pk__in=request.notes.settled_entries).exclude(original="")
    stack, found = Stack.of(context), dict[int, Correction]()
    corrections = list(corrections_in(stack, entries))
    names = request.plan.flow.structure(request.source_name).names
    for rows in records_of(context, request, stack.source) if corrections else ():
        for each in corrections:
            values = ((name, text) for name, text in each.after.values.items() if name in names)
            same = rows
            for name, text in values:
                same = same.filter(pc.equal(as_text(same[name]).fill_null(""), text))
            found |= dict.fromkeys(same[POSITION].to_pylist(), each)
    return found


def _at(rows: pa.Table, positions: Mapping[int, object]) -> pa.Table:
    return rows.filter(pc.is_in(rows[POSITION], pa.array(list(positions), pa.int64())))
