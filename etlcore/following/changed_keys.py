"""The keys of a store that have changed for those who looked them up in one way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from etlcore.fields import RECORDMODE, Field, FieldType
from etlcore.following.asked import HIGH, LOW
from etlcore.following.listing import LookupFile, StoreChanges
from etlcore.storage.duckdb_connection import Database, quote, quote_all
from etlcore.storage.files import Storage
from etlcore.stores.checks import loss_in_retyping
from etlcore.stores.layout import PART, REQUEST
from etlcore.stores.selects import select_parts
from etlcore.stores.state import Part

VERSION = "__version"
_SIGN = "__sign"  # 1 for a row that came, -1 for one that left.
_HELD_ALIKE = ({"char", "text"}, {"int", "dec"})


@dataclass(frozen=True)
class ChangedKeys:
    changes: StoreChanges
    asked: LookupFile

    @cached_property
    def is_any_key(self) -> bool:
        """Whether each change of the store counts for each key, as keys cannot be compared."""
        structure, asked = self.changes.structure, self.asked
        if asked.is_unfit:
            return True
        if asked.ranged and not structure.find(asked.ranged):
            return True
        return not all(_is_comparable(*each, self.changes) for each in asked.key.items()) or not all(
            _is_readable(*each, self.changes) for each in self._layouts
        )

    @property
    def is_beyond_change(self) -> bool:
        """Whether these are values that the key fields still cannot hold."""
        types = {field.name.casefold(): str(field.type) for field in self.changes.structure}
        is_same = all(types.get(name.casefold()) == written for name, written in self.asked.key.items())
        return self.asked.is_unfit and is_same

    @cached_property
    def key(self) -> list[Field]:
        """A cube's log has no totals to match."""
        fields = [self.changes.structure[name] for name in self.asked.key]
        return [each for each in fields if not (each.is_key_figure and self.changes.store.type == "cube")]

    @property
    def has_day(self) -> bool:
        return self.asked.has_day and bool(self.changes.store.valid_from)

    def select(self, database: Database, storage: Storage) -> str:
        """The key with the last VERSION that changed it, and LOW and HIGH for a day or a range."""
        rows = " UNION ALL ".join(self._signed_rows(database, storage))
        columns = [quote(field.name) for field in self.key]
        if self.has_day:
            rows, columns = self._changed_days(rows), [*columns, LOW, HIGH]
        else:
            rows = self._changed_rows(rows)
        if self.asked.ranged:
            number = f"TRY_CAST({quote(self.asked.ranged)} AS BIGINT)"
            columns += [f"{number} AS {LOW}", f"{number} AS {HIGH}"]
        selected = ", ".join([*columns, f"max({VERSION}) AS {VERSION}"])
        return f"SELECT {selected} FROM ({rows}) GROUP BY ALL HAVING count(*) > 0"

    @cached_property
    def _layouts(self) -> set[tuple[str, str]]:
        listings = [
            *self.changes.logs.values(),
            *(each for two in self.changes.swaps.values() for each in two),
        ]
        return {field for listing in listings for part in listing.parts for field in part.fields.items()}

    @property
    def _bounds(self) -> list[str]:
        store = self.changes.store
        return [self.changes.structure[name].name for name in (store.valid_from, store.valid_to) if name]

    @cached_property
    def _finds_one_row(self) -> bool:
        """Otherwise any change of a row counts, as it moves behind the others that match."""
        store, structure = self.changes.store, self.changes.structure
        given = {field.name for field in self.key}.union(self._bounds if self.has_day else ())
        # A before image has the other sign in a field that was a key figure then.
        has_lost_a_sign = any(
            FieldType.parse(written).is_number and not structure[name].type.is_number
            for name, written in self._layouts
            if structure[name].name not in structure.key
        )
        return store.type == "standard" and given >= set(structure.key) and not has_lost_a_sign

    @property
    def _read(self) -> list[str]:
        structure, fields = self.changes.structure, self.asked.fields
        if fields is None or not all(map(structure.find, fields)):
            return structure.names
        return [structure[name].name for name in fields]

    def _signed_rows(self, database: Database, storage: Storage) -> Iterator[str]:
        logged = [(version, 1, part) for version, log in self.changes.logs.items() for part in log.parts]
        yield self._select(database, storage, logged, is_log=True)
        for version, (before, after) in self.changes.swaps.items():
            old, new = ({part.path: part for part in state.parts} for state in (before, after))
            # One at a time, as the two may have different masks for the same file.
            for sign, own, other in ((-1, old, new), (1, new, old)):
                differing = [(version, sign, part) for path, part in own.items() if other.get(path) != part]
                yield self._select(database, storage, differing, is_log=False)

    def _select(
        self, database: Database, storage: Storage, parts: Sequence[tuple[int, int, Part]], is_log: bool
    ) -> str:
        structure = self.changes.structure
        versions, signs = (f"({[each[at] for each in parts]}::BIGINT[])[{PART} + 1]" for at in (0, 1))
        columns = [quote(field.name) for field in structure]
        if is_log and self.changes.store.type == "standard":
            has_left = f"{RECORDMODE} IN ('X', 'R')"
            signs = f"if({has_left}, -1, 1)"
            columns = [
                f"if({has_left}, -{name}, {name}) AS {name}" if field.is_key_figure else name
                for field, name in zip(structure, columns, strict=True)
            ]
        rows = select_parts(database, storage, [part for *_, part in parts], structure)
        columns += [REQUEST, f"{versions} AS {VERSION}", f"{signs} AS {_SIGN}"]
        return f"SELECT {', '.join(columns)} FROM ({rows})"

    def _changed_rows(self, rows: str) -> str:
        """What is left of each version once the rows that came are set against those that left."""
        store, structure = self.changes.store, self.changes.structure
        named = [field.name for field in self.key] + [name for name in [self.asked.ranged] if name]
        differs = f"sum({_SIGN}) <> 0"
        if store.type == "cube":
            named += structure.key
            figures = [structure[name] for name in structure.key_figures]
            differs = " OR ".join(f"{_net(field)} <> 0" for field in figures)
        elif store.type == "append":
            named += [REQUEST, *structure.names] if self.changes.swaps else []
        else:
            named += [*structure.key, *(self._read if self._finds_one_row else structure.names)]
        columns = quote_all(dict.fromkeys([VERSION, *named]))
        return f"SELECT {columns} FROM ({rows}) GROUP BY {columns} HAVING {differs}"

    def _changed_days(self, rows: str) -> str:
        """An interval that is cut short has changed only on the days that it lost."""
        start, end = map(quote, self._bounds)
        values = self._read if self._finds_one_row else self.changes.structure.names
        same = quote_all(dict.fromkeys([VERSION, *(field.name for field in self.key), *values]))
        return f"""
            SELECT * FROM (
                SELECT {same}, __edge AS {LOW}, lead(__edge) OVER days - 1 AS {HIGH},
                    sum(sum(__step)) OVER days AS __net
                FROM (
                    SELECT {same}, unnest([{_SIGN}, -{_SIGN}]) AS __step,
                        unnest([coalesce({start}, '0001-01-01'), coalesce({end}, '9999-12-31') + 1]) AS __edge
                    FROM ({rows})
                ) GROUP BY {same}, __edge WINDOW days AS (PARTITION BY {same} ORDER BY __edge)
            ) WHERE __net <> 0"""


def _net(figure: Field) -> str:
    """Floats may add up to zero by rounding, so each of theirs counts."""
    name = quote(figure.name)
    return f"max(abs({name}))" if figure.type.kind == "float" else f"sum(if({_SIGN} < 0, -{name}, {name}))"


def _is_readable(name: str, written: str, changes: StoreChanges) -> bool:
    """A store that was emptied may have been given any other fields."""
    field = changes.structure.find(name)
    return field is not None and not loss_in_retyping(FieldType.parse(written), field.type)


def _is_comparable(name: str, written: str, changes: StoreChanges) -> bool:
    """As another kind of field, a key may no longer be what the record would ask for."""
    if not _is_readable(name, written, changes):
        return False
    kinds = {FieldType.parse(written).kind, changes.structure[name].type.kind}
    return len(kinds) == 1 or kinds in _HELD_ALIKE
