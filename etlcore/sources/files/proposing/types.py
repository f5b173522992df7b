"""Proposes types that hold the next file's values too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import cast
from etlcore.columns import contiguous, counting
from etlcore.fields import MAX_PRECISION, Field, FieldType
from etlcore.sources.files.source_file import Look
from etlcore.staging.hints import Hint, hint_of
from etlcore.staging.notation.canonical import Notation
from etlcore.staging.notation.guards import unguarded

_TEXT = FieldType("text")
_WHOLE_DIGITS = 18
_LEAST_DECIMALS: dict[str | None, int] = {"amount": 2, "quantity": 3, "price": 4, "percentage": 4}
_MOST_TYPED_DECIMALS = 6  # More come of a division, and the next file may have any number.
_FIGURES = ("amount", "price", "quantity", "count", "percentage")
_NOTHING = r"(?i)^(\s*|null|\\N|none|nil|nan|n\.?/?a\.?|k\.? ?a\.?|[-–—?.]+)$"
_SIGNS = {"date": r"[0-9]", "timestamp": r":|^[0-9]{14}$", "time": ":"}
_LIKELY_DAY = r"^((19[5-9]|20[0-9])[0-9]{5}|9999[0-9]{4}|0{8})([0-9]{6})?$"
_SAMPLE = 200


@dataclass(frozen=True)
class _Column:
    cells: pa.Array  # The distinct ones that say anything.
    counts: pa.Array  # How often each stands there.
    hint: Hint | None
    look: Look | None
    notations: Sequence[Notation]
    is_tolerant: bool

    @property
    def meaning(self) -> str | None:
        return self.look.kind if self.look else self.hint

    def reading(self, field_type: FieldType, is_expected: bool) -> tuple[pa.Array, pa.Array] | None:
        """The cells that fit, as written and in canonical form, unless too many others do not."""
        best = None
        for notation in self.notations:
            # A misfit is slow, and a sample shows a column that has little else.
            sample = notation.canonical(self.cells[:: 1 + len(self.cells) // _SAMPLE], Field("", field_type))
            if len(cast(sample, field_type).failures) > 0.9 * len(sample):
                continue
            texts = notation.canonical(self.cells, Field("", field_type))
            failed = pa.array(cast(texts, field_type).failures, pa.int64())
            misfits = pc.sum(self.counts.take(failed)).as_py() or 0
            if best is None or misfits < best[0]:
                best = misfits, failed, texts
            if not misfits:
                break
        share = 0.5 if is_expected or self.is_tolerant else 0.05
        if best is None or best[0] > share * pc.sum(self.counts).as_py():
            return None
        fits = pc.invert(pc.is_in(counting(len(self.cells), 0), best[1]))
        return self.cells.filter(fits), best[2].filter(fits)


def proposed_types(
    rows: pa.Table,
    headers: Mapping[str, str],
    looks: Mapping[str, Look],
    notations: Sequence[Notation],
    empty_values: Sequence[str],
    is_tolerant: bool,
) -> dict[str, FieldType]:
    """`notations` has the likeliest first. `is_tolerant`, the rows may still hold totals, units and notes."""
    found: dict[str, FieldType | None] = {}
    for name, header in headers.items():
        cells = unguarded(contiguous(rows[name]))
        is_empty = pc.or_(
            pc.match_substring_regex(cells, _NOTHING), pc.is_in(cells, pa.array(empty_values, pa.string()))
        )
        said = cells.filter(pc.invert(is_empty)).value_counts()
        hint, look = hint_of(header), looks.get(name)
        column = _Column(said.field("values"), said.field("counts"), hint, look, notations, is_tolerant)
        found[name] = _type_of(column, is_first=not found and len(headers) > 1)
    # A list without a figure is rare, and its total would pass for a record.
    in_doubt = [name for name, each in found.items() if each is None]
    if in_doubt and not any(each and each.is_number for each in found.values()):
        found[in_doubt[-1]] = _decimal(2)
    return {name: each or _TEXT for name, each in found.items()}


def _type_of(column: _Column, is_first: bool) -> FieldType | None:
    """None for whole numbers that may be codes or amounts."""
    if not len(column.cells):
        if column.meaning in _FIGURES:
            return _figure(column, 0)
        return FieldType("date") if column.hint == "date" else _TEXT
    if _all(column.cells, "(?i)^(true|false)$"):
        return FieldType("bool")
    return _moment(column) or _number(column, is_first)


def _moment(column: _Column) -> FieldType | None:
    is_expected, readings = column.hint == "date", []
    if _all(column.cells, r"^-?[0-9]{1,7}([.,][0-9]{1,2})?$") and not is_expected:
        return None
    for kind, sign in _SIGNS.items():
        if not _any(column.cells, sign) or not (found := column.reading(FieldType(kind), is_expected)):
            continue
        written = found[0]
        if not _any(written, sign) or (kind == "time" and not _all(written, sign)):
            continue
        if not (is_expected or _any(written, "[1-9]|:|^0{8}$")):  # Any zeros make an empty date.
            continue
        if _all(written, "^[0-9]+$"):  # 20240131 is as good a document number or amount.
            is_likely = column.meaning is None and _all(written, _LIKELY_DAY)
            if not (is_likely or (is_expected and _all(written, "^[0-9]{8}"))):
                continue
        readings.append((len(written), FieldType(kind)))
    return max(readings, key=lambda each: each[0])[1] if readings else None


def _number(column: _Column, is_first: bool) -> FieldType | None:
    is_figure = column.meaning in _FIGURES
    if column.meaning == "code" or not (found := column.reading(FieldType("float"), is_figure)):
        return _TEXT
    written, numbers = found
    if _any(written, "^[0-9]+[eE][0-9]|[0-9]{19}$") and not _any(written, "[.,]"):
        return _TEXT
    if _any(numbers, "[eE]"):
        return FieldType("float") if is_figure or not _any(written, r"[eE]\+1[1-9]") else _TEXT
    decimals = pc.max(pc.utf8_length(pc.replace_substring_regex(numbers, r"^[^.]*\.?", ""))).as_py()
    if is_figure:
        return _figure(column, decimals)
    if _any(written, "^0[0-9]"):
        return _TEXT
    if not _all(written, "^[0-9]+$"):
        return _figure(column, decimals)
    if column.hint or is_first or (len(written) < len(column.cells) and not column.is_tolerant):
        return _TEXT
    widths = pc.utf8_length(written).unique().to_pylist()
    return None if len(widths) == 1 and widths[0] > 2 else _figure(column, 0)


def _figure(column: _Column, decimals: int) -> FieldType:
    if column.hint == "count" and not decimals and not (column.look and column.look.decimals):
        return FieldType("int")
    shown = column.look.decimals if column.look else 0
    if decimals > _MOST_TYPED_DECIMALS:
        # Reading rounds to what the cell shows, as that is the figure that its author saw.
        decimals = 0 if column.look else max(decimals, _WHOLE_DIGITS)
    least = max(_LEAST_DECIMALS.get(each, 2) for each in (column.meaning, column.hint))
    return _decimal(max(decimals, shown, least))


def _decimal(scale: int) -> FieldType:
    scale = min(scale, MAX_PRECISION - _WHOLE_DIGITS)
    return FieldType("dec", _WHOLE_DIGITS + scale, scale)


def _any(cells: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(cells, pattern).true_count > 0


def _all(cells: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(cells, pattern).false_count == 0
