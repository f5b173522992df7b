"""Whether the records that pass some selections pass others too."""

from collections.abc import Sequence
from functools import reduce
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.definitions.loads import Selection
from etlcore.errors import LoadlightError
from etlcore.fields import POSITION, Field, FieldType, Structure
from etlcore.publishing import tracing
from etlcore.publishing.repairs.removals import Selections, passing
from etlcore.transform.filters import FieldFilter, bound

Overlap = Literal["inside", "apart", "unknown"]


def overlap(source: Structure, own: Sequence[Selections], others: Sequence[Selections]) -> Overlap:
    """Of the records that pass all of `own`. A field that the source has lost counts as text."""
    mine, theirs = (
        [
            (source.find(name) or Field(name.casefold(), FieldType.parse("text")), lines)
            for each in side
            for name, lines in each.items()
            if lines
        ]
        for side in (own, others)
    )
    try:
        found = [
            {_overlap(field, first, lines) for same, first in mine if same == field}
            for field, lines in theirs
        ]
    except LoadlightError:  # The field's type has changed since.
        return "unknown"
    if any("apart" in each for each in found):
        return "apart"
    return "inside" if all("inside" in each for each in found) else "unknown"


def _overlap(field: Field, own: Sequence[Selection], others: Sequence[Selection]) -> Overlap:
    if set(own) == set(others):
        return "inside"
    if (passed := _passed(field, own, others)) is not None:
        return "inside" if all(passed) else "unknown" if any(passed) else "apart"
    if (passed := _passed(field, others, own)) is not None and not any(passed):
        return "apart"
    mine, theirs = _ranges(field, own), _ranges(field, others)
    if mine and theirs and all(high < start or end < low for low, high in mine for start, end in theirs):
        return "apart"
    if (
        mine
        and theirs
        and all(any(start <= low and high <= end for start, end in theirs) for low, high in mine)
    ):
        return "inside"
    return "unknown"


def _passed(field: Field, lines: Sequence[Selection], others: Sequence[Selection]) -> list[bool] | None:
    """Whether each value passes the others, if the lines are a plain list of values."""
    if any((line.sign, line.option) != ("I", "EQ") for line in lines):
        return None
    values = pa.array([bound(line.low, field.type) for line in lines])
    return FieldFilter(field.type, others).passes(values).to_pylist()


def _ranges(field: Field, lines: Sequence[Selection]) -> list[tuple]:
    if any(line.sign != "I" or line.option not in ("EQ", "BT") for line in lines):
        return []
    ends = ((line.low, line.high if line.option == "BT" else line.low) for line in lines)
    return [tuple(bound(text, field.type).as_py() for text in each) for each in ends]


def passes(records: pa.Table, source: Structure, *selections: Selections) -> pa.Array:
    """Whether each passes all of the selections. One whose values cannot be read does not."""
    if not (names := {source[name].name for each in selections for name in each if source.find(name)}):
        return pa.repeat(True, records.num_rows)
    fields = Structure(source.name, tuple(field for field in source if field.name in names))
    typed = tracing.typed(records, fields)
    known = [{name: lines for name, lines in each.items() if source.find(name)} for each in selections]
    inside = contiguous(typed[POSITION]).filter(passing(typed, fields, *known))
    return pc.is_in(contiguous(records[POSITION]), inside)


def outside_all(records: pa.Table, source: Structure, covers: Sequence[Sequence[Selections]]) -> pa.Table:
    masks = [passes(records, source, *cover) for cover in covers]
    return records.filter(pc.invert(reduce(pc.or_, masks))) if masks else records
