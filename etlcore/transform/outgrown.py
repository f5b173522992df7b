"""Tells the values of a package that a wider field would take from those that are simply wrong."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from etlcore import casting
from etlcore.casting import as_text, cast, quoted
from etlcore.columns import contiguous
from etlcore.definitions.flow import Flow
from etlcore.fields import MAX_PRECISION, NOTATION, RECORD, Field, FieldType, Structure
from etlcore.messages import EXAMPLES, Finding, Message, MessageLog
from etlcore.rounding import Roundings
from etlcore.staging.typing import cast_unreported
from etlcore.transform.compiled import CompiledRules
from etlcore.transform.lineage import Place
from etlcore.transform.roles import Roles
from etlcore.wider_types import MOST_DECIMALS, OUTGROWN, ZEROS_DROPPED, Need, for_numbers, for_text

_WIDEST = FieldType("dec", MAX_PRECISION, MOST_DECIMALS)
_NOT_DIGITS = (casting.NO_NUMBER, casting.NO_DIGITS, casting.NOT_WHOLE, casting.OVERFLOW)
# Letters with a digit, or digits in groups, but no date and no number with an exponent.
_CODE = re.compile(
    r"(?=.*[0-9])(?![0-9]{1,4}([-./])[0-9]{1,2}\1[0-9]{2,4}$)(?![0-9]+\.[0-9]+[eE]-?[0-9]+$)\w+([-./]\w+)*"
)
# As HQ, but no placeholder.
_LETTERS = re.compile(r"(?!(NA|NAN|NIL|NONE|NULL|TBA|TBC|TBD|SUM|X+)$)[A-Z]{2,4}")
_LONGEST_CODE = 40
# Months and days are shorter, and the numbers that SAP pads are longer.
_ZERO_THAT_COUNTS = r"^[0-9]{3,7}$"
_FIGURE = r"[.,+(-]"  # A code has no decimals and no sign.

Misfits = dict[int, Message]  # By record.


class Outgrowth:
    """For the packages of one load."""

    def __init__(self, plan: Flow, chain: Sequence[CompiledRules]) -> None:
        self._roles, self._source = Roles(plan), chain[0].source
        self._mode = plan.record_mode_of(self._source.name).casefold()
        self._ints = dict(_into_ints(chain)) if plan.reads_files(self._source.name) else {}

    def in_source(
        self, staged: pa.Table, errors: Sequence[Message], rounded: Mapping[str, Roundings]
    ) -> Iterator[Finding]:
        """`errors` are all that reading found. A rejected record may have further values that lose digits."""
        misfits = _by_field(errors)
        rejected = {error.record for error in errors}
        for name, found in rounded.items():
            for row in (row for row in found if row + 1 in rejected):
                misfits[name].setdefault(row + 1, Message(OUTGROWN, "", row + 1, value=found[row].before))
        yield from self._findings(self._source, misfits, staged)
        yield from self._dropped_zeros(staged)

    def in_target(self, target: Structure, errors: Sequence[Message]) -> Iterator[Finding]:
        """A function inside the rule may have failed, and that is not the field's fault."""
        misfits = {}
        for name, found in _by_field(errors).items():
            if field := target.find(name):
                failed = cast(pa.array([each.value for each in found.values()]), field.type).failures
                misfits[name] = {each: found[each] for row, each in enumerate(found) if row in failed}
        return self._findings(target, misfits, None)

    def _dropped_zeros(self, staged: pa.Table) -> Iterator[Finding]:
        for name, place in self._ints.items():
            cells = contiguous(staged[name])
            if cells.type != pa.string() or not (led := pc.starts_with(cells, "0")).true_count:
                continue
            if (role := self._roles.of(Place(self._source.name, name))) == "figure":
                continue
            every, cells = cells, cells.filter(led)
            cells = cells.filter(pc.match_substring_regex(cells, "^0+[1-9][0-9]{0,17}$"))
            may_be_figure = self._source[name].type.kind == "dec" and role != "code"
            if not len(cells) or (may_be_figure and pc.match_substring_regex(every, _FIGURE).true_count):
                continue
            counting = cells.filter(pc.match_substring_regex(cells, _ZERO_THAT_COUNTS))
            shown = (counting if len(counting) else cells).unique()[:EXAMPLES].to_pylist()
            yield Finding(
                ZEROS_DROPPED,
                f'{name} of "{self._source.name}" has leading zeros, which a number does not keep',
                len(cells),
                "value",
                tuple(f"{cell} becomes {int(cell)}" for cell in shown),
                need=Need(*place, for_text(FieldType("int"), 0)).content() | {"counts": bool(len(counting))},
            )

    def _findings(
        self, structure: Structure, misfits: Mapping[str, Misfits], staged: pa.Table | None
    ) -> Iterator[Finding]:
        """A record with a value that no type explains may be shifted, so its other values say nothing."""
        needs = {name: self._needs(structure, structure[name], misfits[name], staged) for name in misfits}
        junk = {record for name in misfits for record in misfits[name] if record not in needs[name]}
        for name, by_record in needs.items():
            field, records = structure[name], [record for record in by_record if record not in junk]
            if records and (wider := _for_all(field.type, [by_record[record] for record in records])):
                values = dict.fromkeys(quoted(misfits[name][record].value) for record in records)
                respells = staged is not None and _is_respelled(field, wider, staged)
                yield Finding(
                    OUTGROWN,
                    f'{name} of "{structure.name}" is {field.type}, and has been outgrown',
                    len(records),
                    "value",
                    tuple(values)[:EXAMPLES],
                    need=Need(structure.name, name, wider, respells).content(),
                )

    def _needs(
        self, structure: Structure, field: Field, misfits: Misfits, staged: pa.Table | None
    ) -> dict[int, tuple[str, str]]:
        """For each record that a wider type would take, the kind of that type and the value in it."""
        kind = field.type.kind
        if kind == "char" and not (structure is self._source and field.name.casefold() == self._mode):
            return _of_cause(misfits, "char", casting.TOO_LONG)
        if kind == "date":
            return _read_as(field, FieldType("timestamp"), misfits, staged)
        found = _read_as(field, _WIDEST, misfits, staged) if kind in ("int", "dec") else {}
        if kind == "numc":
            found = _of_cause(misfits, "numc", casting.TOO_LONG)
        if kind in ("int", "numc") and self._is_code(structure, field, staged):
            codes = _of_cause(misfits, "char", *_NOT_DIGITS).items()
            found |= {record: each for record, each in codes if _looks_like_a_code(each[1].strip())}
        return found

    def _is_code(self, structure: Structure, field: Field, staged: pa.Table | None) -> bool:
        role = self._roles.of(Place(structure.name, field.name))
        if role or staged is None:
            return role == "code"
        # Amounts differ in their number of digits.
        cells = as_text(staged[field.name]).unique()
        digits = cells.filter(pc.ascii_is_decimal(cells))
        lengths = pc.utf8_length(digits).unique().to_pylist()
        has_decimals = pc.match_substring_regex(cells, r"^-?[0-9]+[.,][0-9]+$").true_count
        return len(digits) >= 3 and len(lengths) == 1 and lengths[0] >= 3 and not has_decimals


def _into_ints(chain: Sequence[CompiledRules]) -> Iterator[tuple[str, Place]]:
    """The source's fields whose text ends up in an int, each with the first int on its way.

    A dec of the source counts too, as the wizard proposes one for whole numbers that may be amounts.
    """
    source = chain[0].source
    yield from (
        (f.name, Place(source.name, f.name))
        for f in source
        if f.type.kind in ("int", "dec") and chain[0].may_read(f.name)
    )
    origins = {field.name: field.name for field in source if field.type.kind in ("char", "text")}
    for rules in chain:
        direct = (rule for rule in rules if rule.formula and rule.formula.rule_type == "Direct")
        moved = [
            (origins[name], rule.target) for rule in direct for name in rule.reads or () if name in origins
        ]
        yield from ((name, Place(rules.target.name, to.name)) for name, to in moved if to.type.kind == "int")
        origins = {to.name: name for name, to in moved if to.type.kind in ("char", "text")}


def _by_field(errors: Sequence[Message]) -> dict[str, Misfits]:
    found: dict[str, Misfits] = defaultdict(dict)
    for error in errors:
        if error.record is not None and error.field:
            found[error.field][error.record] = error
    return found


def _of_cause(misfits: Misfits, kind: str, *causes: int) -> dict[int, tuple[str, str]]:
    return {record: (kind, each.value) for record, each in misfits.items() if each.kind.number in causes}


def _looks_like_a_code(value: str) -> bool:
    return len(value) <= _LONGEST_CODE and bool(_CODE.fullmatch(value) or _LETTERS.fullmatch(value))


def _read_as(
    field: Field, wider: FieldType, misfits: Misfits, staged: pa.Table | None
) -> dict[int, tuple[str, str]]:
    """Staged cells are read in their file's notation. Rules give canonical text."""
    records = list(misfits)
    if staged is None:
        rows = pa.table({field.name: pa.array([misfits[record].value for record in records], pa.string())})
    else:
        columns = [name for name in (field.name, NOTATION) if name in staged.column_names]
        rows = staged.select(columns).take(pa.array([record - 1 for record in records], pa.int64()))
    read, rounded = cast_unreported(rows, Structure("", (replace(field, type=wider),)), MessageLog())
    cut = rounded.get(field.name, {})
    values = zip(read[RECORD].to_pylist(), as_text(read[field.name]).to_pylist(), strict=True)
    return {records[row - 1]: (wider.kind, value) for row, value in values if value and row - 1 not in cut}


def _for_all(present: FieldType, needs: Sequence[tuple[str, str]]) -> FieldType | None:
    kinds, values = {kind for kind, _ in needs}, {value for _, value in needs}
    if "char" in kinds:
        return for_text(present, max(map(len, values)))
    if "numc" in kinds:  # Each further digit would show as a zero in every value.
        return FieldType("numc", max(len(value.strip().lstrip("0")) for value in values))
    return FieldType("timestamp") if "timestamp" in kinds else for_numbers(present, values)


def _is_respelled(field: Field, wider: FieldType, staged: pa.Table) -> bool:
    """Whether the source writes values that fit in another way than the field holds them."""
    if field.type.kind not in ("int", "numc") or wider.kind not in ("char", "text"):
        return False
    cells = staged.select([name for name in (field.name, NOTATION) if name in staged.column_names])
    read, _ = cast_unreported(cells, Structure("", (field,)), MessageLog())
    written = as_text(cells[field.name].take(pc.subtract(read[RECORD], 1)))
    if field.type.kind == "int":  # Whether its zeros are new is for the request to say.
        written = pc.replace_substring_regex(written, "^0+([0-9])", r"\1")
    return pc.not_equal(pc.utf8_trim_whitespace(written), as_text(read[field.name])).true_count > 0
