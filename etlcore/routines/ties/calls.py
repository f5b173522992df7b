"""What a routine's calls of ctx.lookup, ctx.read and ctx.formula were given, have asked and have got."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from etlcore.following.asked import ANYONE, Asked
from etlcore.routines.runtime.values import from_values

Column: TypeAlias = pa.Array | pa.ChunkedArray


class Pairs(NamedTuple):
    rows: np.ndarray
    records: np.ndarray


NO_PAIRS = Pairs(np.zeros(0, np.int64), np.zeros(0, np.int64))


@dataclass(frozen=True, eq=False)
class Call:
    """A row for each set of arguments."""

    kind: Hashable  # Calls of one kind ask the same for the same arguments.
    arguments: Sequence[Column]
    asked: Sequence[Asked]  # The origins are its rows.
    answers: Sequence[Column]
    # For ctx.read, where answers are rows of the store: their columns that the arguments have matched.
    matched: Sequence[Column] | None = None
    askers: Pairs = NO_PAIRS  # The records for which each row was certainly passed.
    is_complete: bool = False  # No record has been spared its own row.


@dataclass(frozen=True, eq=False)
class KeyForm:
    """An `Asked` without its keys."""

    store: str
    fields: frozenset[str] | None
    schema: pa.Schema
    ranged: str = ""
    is_unfit: bool = False


@dataclass(eq=False, slots=True)
class Single:
    """A call with single values. These are many, so they hold plain values, and equal calls share one."""

    kind: Hashable
    arguments: tuple[Any, ...]
    keys: Sequence[tuple[KeyForm, tuple[Any, ...]]]
    answers: list[Any]


@dataclass
class KeyForms:
    """Gives equal forms as one object."""

    _known: dict[Hashable, KeyForm] = field(default_factory=dict)

    def plain_keys(self, lookups: Iterable[Asked]) -> list[tuple[KeyForm, tuple[Any, ...]]]:
        keys = []
        for asked in lookups:
            parts = asked.store, asked.fields, asked.keys.schema, asked.ranged, asked.is_unfit
            form = self._known.setdefault(parts, KeyForm(*parts))
            rows = [{}] if asked.is_whole else asked.paired_keys.to_pylist()
            keys += [(form, tuple(row.values())) for row in rows]
        return keys


def asked_by(singles: Sequence[Single]) -> list[Asked]:
    """The origins are indices into `singles`."""
    by_form = defaultdict[KeyForm, tuple[list[int], list[tuple[Any, ...]]]](lambda: ([], []))
    for row, single in enumerate(singles):
        for form, key in single.keys:
            rows, keys = by_form[form]
            rows.append(row)
            keys.append(key)
    return [
        Asked(
            form.store,
            form.fields,
            pa.table(
                {
                    each.name: pa.array([key[at] for key in keys], each.type)
                    for at, each in enumerate(form.schema)
                }
            ),
            np.array(rows) if len(form.schema) else None,
            ranged=form.ranged,
            is_unfit=form.is_unfit,
        )
        for form, (rows, keys) in by_form.items()
    ]


def call_of(singles: Sequence[Single], askers: Pairs) -> Call:
    """Of singles of one kind, each as a row."""
    arguments = [from_values(values) for values in zip(*(each.arguments for each in singles), strict=True)]
    answers = [from_values(values) for values in zip(*(each.answers for each in singles), strict=True)]
    return Call(
        singles[0].kind, arguments or [pa.repeat("", len(singles))], asked_by(singles), answers, askers=askers
    )


def gathered(lookups: Iterable[Asked]) -> Iterator[Asked]:
    """One for each form."""
    alike = defaultdict(list)
    for asked in lookups:
        alike[asked.shape, asked.fields, asked.keys.schema, asked.is_inferred].append(asked)
    for first, *others in alike.values():
        if first.is_whole or not others:
            yield first
            continue
        keys = [each.paired_keys for each in (first, *others)]
        origins = [
            np.full(len(own), ANYONE) if each.origins is None else each.origins
            for each, own in zip((first, *others), keys, strict=True)
        ]
        yield replace(first, keys=pa.concat_tables(keys), origins=np.concatenate(origins), picks=None)
