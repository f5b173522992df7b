"""SQL that compares the table's key with the keys in Loadlight's own tables."""

from collections.abc import Sequence
from dataclasses import dataclass

from etlcore.databases.reading.base import Column
from etlcore.databases.reading.relations import ALIAS, Relation
from etlcore.databases.triggers.base import Installer, numbered


@dataclass(frozen=True)
class Key:
    """In a statement, the log goes by the name "noted" and a list of all keys by "listed"."""

    own: Installer
    relation: Relation
    columns: Sequence[Column]

    @property
    def names(self) -> str:
        return numbered(len(self.columns))

    def select(self, extra: str, condition: str) -> str:
        """The key and one more value of the table's rows."""
        key = self.own.key_of(ALIAS, self.columns)
        return f"SELECT {key}, {extra} FROM {self.relation.sql} {ALIAS} WHERE {condition}"

    @property
    def is_listed_as_noted(self) -> str:
        pairs = [(f"listed.k{at}", f"noted.k{at}") for at in range(len(self.columns))]
        pairs += zip(self.exact_texts("listed"), self.exact_texts("noted"), strict=True)
        return " AND ".join(f"{one} {self.own.null_safe_equals} {other}" for one, other in pairs)

    def is_among(self, logged: str) -> str:
        """`logged` is the log with a WHERE clause."""
        if self.has_null(logged):
            return f"EXISTS (SELECT 1 FROM {logged} AND {self.is_row_of('noted', null_safe=True)})"
        own = ", ".join(column.sql for column in self.columns)
        return f"({own}) IN (SELECT {numbered(len(self.columns), 'noted.')} FROM {logged})"

    def has_null(self, logged: str) -> bool:
        """Comparing so that null equals null is slow, so it is done only when needed."""
        is_null = " OR ".join(f"noted.k{at} IS NULL" for at in range(len(self.columns)))
        return self.own.run(f"SELECT 1 FROM {logged} AND ({is_null}) LIMIT 1").first() is not None

    def is_gone(self, keys: str, null_safe: bool) -> str:
        is_row = self.is_row_of(keys, null_safe)
        return f"NOT EXISTS (SELECT 1 FROM {self.relation.sql} {ALIAS} WHERE {is_row})"

    def is_row_of(self, keys: str, null_safe: bool) -> str:
        """The plain comparison finds the index. The exact one tells "a" from "A" under any collation."""
        equals = self.own.null_safe_equals if null_safe else "="
        pairs = [(column.sql, f"{keys}.k{at}") for at, column in enumerate(self.columns)]
        texts = (self.own.dialect.exact_text(column.sql) for column in self.columns if _is_collated(column))
        pairs += zip(texts, self.exact_texts(keys), strict=True)
        return " AND ".join(f"{one} {equals} {other}" for one, other in pairs)

    def exact_texts(self, keys: str) -> list[str]:
        exact = self.own.dialect.exact_text
        return [exact(f"{keys}.k{at}") for at, column in enumerate(self.columns) if _is_collated(column)]


def _is_collated(column: Column) -> bool:
    return column.kind in ("text", "other", "any")
