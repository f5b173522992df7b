"""A few rows that a number delta has passed. Other records at their numbers show a refilled table."""

from collections.abc import Generator
from contextlib import closing
from decimal import Decimal
from hashlib import sha256
from typing import Any, NamedTuple

from etlcore.databases.reading.relations import Relation
from etlcore.definitions.identity import column_of
from etlcore.fields import Field, Structure
from etlcore.sources.generic_delta import Value, Window
from etlcore.sources.sql.delta_field import NativeField, TextField, numbers_in
from etlcore.sources.sql.scope import Known

_ROWS = 8
_SPAN = 50  # Of the numbers among which they are looked for.
_MOST_READ = 1000  # So many rows in that span share their numbers, which then name no row.


class Likeness(NamedTuple):
    """The known rows that are still there. An updated or deleted row has left its number, and is in none."""

    same: int = 0
    changed: int = 0
    taken: tuple[Decimal, ...] = ()  # The numbers that have another key now.

    @property
    def is_refill(self) -> bool:
        """One row may be corrected in place."""
        return not self.same and (bool(self.taken) or self.changed > 1)


class KnownRows:
    def __init__(
        self, relation: Relation, structure: Structure, number: Field, field: NativeField | TextField
    ) -> None:
        self._relation, self._number, self._field = relation, number, field
        self._key = [structure[name] for name in structure.key if structure[name] != number]
        # Without a key of its own, a row is known by its values. A query may fill times from the clock.
        others = (each for each in structure if each != number and each not in self._key)
        self._values = [
            each
            for each in others
            if each.type.kind == "dec" or not (self._key or each.type.kind in ("date", "time", "timestamp"))
        ]
        parts = ([number], self._key, self._values)
        self._layout = _digest([relation.sql, *([(column_of(f), str(f.type)) for f in p] for p in parts)])

    def noted(self, pointer: Decimal, read_again: int) -> Known | None:
        """For the pointer. Rows that no delta reads again are best, as a change there is surely lost."""
        for top in dict.fromkeys((pointer - read_again, pointer)):
            found = self._between(top - _SPAN, top)
            if numbers := sorted(found)[-_ROWS:]:
                return Known(layout=self._layout, rows={format(each, "f"): found[each] for each in numbers})
        return None

    def compared(self, noted: Known) -> Likeness:
        if noted.layout != self._layout:
            return Likeness()
        then = {Decimal(number): digests for number, digests in noted.rows.items()}
        now = self._between(min(then) - 1, max(then))
        there = then.keys() & now.keys()
        taken = tuple(sorted(each for each in there if now[each][0] != then[each][0]))
        same = sum(now[each] == then[each] for each in there)
        return Likeness(same, len(there) - same - len(taken), taken)

    def has_any_up_to(self, number: Value) -> bool:
        with closing(self._rows(None, number, [])) as rows:
            return next(rows, None) is not None

    def _between(self, after: Decimal, up_to: Decimal) -> dict[Decimal, list[str]]:
        """The digests of the key and of the values, for each number that has just one row."""
        found: dict[Decimal, list[str]] = {}
        shared = set[Decimal]()
        with closing(self._rows(after, up_to, [*self._key, *self._values])) as rows:
            for count, (number, row) in enumerate(rows):
                if count == _MOST_READ:
                    return {}
                if number in found:
                    shared.add(number)
                found[number] = [_digest([row[f.name] for f in part]) for part in (self._key, self._values)]
        return {number: digests for number, digests in found.items() if number not in shared}

    def _rows(
        self, after: Decimal | None, up_to: Value, fields: list[Field]
    ) -> Generator[tuple[Decimal, dict[str, Any]]]:
        plain = Decimal if self._number.type.scale else int
        window = Window(None if after is None else plain(after), plain(up_to), is_init=False)
        with closing(self._relation.read([self._number, *fields], [self._field.condition(window)])) as tables:
            for read in tables:
                rows = self._field.within(read, window)
                rows = rows.filter(numbers_in(rows, self._number).is_valid())[: _MOST_READ + 1]
                numbers = map(Decimal, numbers_in(rows, self._number).to_pylist())
                yield from zip(numbers, rows.to_pylist(), strict=True)


def _digest(values: object) -> str:
    return sha256(repr(values).encode()).hexdigest()[:12]
