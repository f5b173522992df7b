"""Reads a field of a store by its key: what lookups, navigation attributes and SIDs have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from etlcore.casting import Failure, as_text
from etlcore.fields import Field, Structure
from etlcore.following.asked import DAY, Asked
from etlcore.formulas.language import terms
from etlcore.formulas.language.failures import LOOKUP_MISS, failing
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.scope import LookupKey, Scope, field_of
from etlcore.formulas.language.syntax import FormulaError, Node
from etlcore.formulas.language.terms import DATE, NOTHING, Term
from etlcore.formulas.lookups.matching import MISS, find_rows, find_rows_at, take_found
from etlcore.formulas.lookups.misses import Misses, key_examples, key_text
from etlcore.rounding import cast_unrounded


@dataclass(frozen=True)
class LookupStore:
    structure: Structure
    valid_from: str
    valid_to: str

    @classmethod
    def named(cls, name: str, node: Node, scope: Scope) -> "LookupStore":
        flow, name = scope.store(name, node)
        spec = flow.stores[name]
        try:
            structure = flow.structure(name)
            bounds = [structure[bound].name if bound else "" for bound in (spec.valid_from, spec.valid_to)]
        except (KeyError, AttributeError):
            raise FormulaError.at(
                node, f"The store {name} has faults of its own. Correct those first."
            ) from None
        return cls(structure, *bounds)

    @property
    def bounds(self) -> list[str]:
        return [bound for bound in (self.valid_from, self.valid_to) if bound]

    @property
    def timeless_key(self) -> list[Field]:
        return [self.structure[name] for name in self.structure.key if name not in self.bounds]

    def read(
        self,
        frame: Frame,
        wanted: Field,
        keys: dict[str, pa.Array],
        days: pa.Array | None,
        is_unfit: np.ndarray,
    ) -> tuple[pa.Array, np.ndarray]:
        """The field's values for these keys, null on a miss, and which rows miss."""
        table = frame.context.candidates(self.structure.name, [wanted.name, *self.bounds], pa.table(keys))
        table_keys = [table[name] for name in keys]
        if days is None:
            rows = find_rows(list(keys.values()), table_keys)
        else:
            starts, ends = (table[bound] if bound else None for bound in (self.valid_from, self.valid_to))
            rows = find_rows_at(list(keys.values()), days, table_keys, starts, ends)
        asked = Asked.by_rows(
            self.structure.name, [wanted.name], keys if days is None else keys | {DAY: days}
        )
        frame.context.asked.extend(asked.with_unfit(np.flatnonzero(is_unfit)))
        frame.note_lookups()
        return take_found(table[wanted.name], rows), (rows == MISS) | is_unfit


def lookup(
    node: Node,
    scope: Scope,
    store: LookupStore,
    attribute: str,
    keys: Sequence[Term],
    day: Term | None = None,
) -> Term:
    """With no day, a time-dependent store is read as of today, unless the keys include its dates."""
    wanted = field_of(store.structure, attribute, node)
    key_fields = store.timeless_key
    if day is None and len(keys) == len(store.structure.key):
        key_fields = [store.structure[name] for name in store.structure.key]
    if day is None and store.bounds and not set(store.bounds) & {field.name for field in key_fields}:
        day = today(node)
    _check_keys(node, store, key_fields, keys, day)
    given = [_key(key, field, store) for key, field in zip(keys, key_fields, strict=True)]
    for key, field in zip(keys, key_fields, strict=True):
        if key.field and key.field is scope.source.find(key.field.name):
            scope.lookup_keys.append(LookupKey(key.field.name, store.structure.name, field.name))

    def run(frame: Frame) -> pa.Array:
        values = [key.run(frame) for key in given]
        days = day.run(frame) if day else None
        typed = {field.name: _cast_key(value, field) for value, field in zip(values, key_fields, strict=True)}
        is_unfit = np.any([np.zeros(len(frame), bool), *(unfit for _, unfit in typed.values())], axis=0)
        found, is_miss = store.read(
            frame, wanted, {name: key[0] for name, key in typed.items()}, days, is_unfit
        )
        if is_miss.any():
            asked = dict(zip(typed, values, strict=True))
            _count(frame, is_miss, store, asked, days)
            if scope.on_miss != "empty":
                (frame.warn if scope.on_miss == "warn" else frame.reject)(
                    _misses(is_miss, store, asked, days)
                )
        found = take_found(found, np.where(is_miss, MISS, np.arange(len(found)))) if is_miss.any() else found
        return found if wanted.type.empty is None else found.fill_null(wanted.type.empty)

    return Term(wanted.type, run, node, field=wanted)


def today(node: Node) -> Term:
    return Term(DATE, lambda frame: pa.repeat(pa.scalar(frame.context.today), len(frame)), node)


def navigation(node: Node, scope: Scope) -> Term:
    """FIELD.ATTRIBUTE"""
    if not scope.source.find(node.value) and node.value in scope.flow.stores:
        raise FormulaError.at(node, f"To read a store, write LOOKUP({node.value}.{node.attribute}, key).")
    field = field_of(scope.source, node.value, node)
    infoobject = scope.flow.infoobjects.get(field.infoobject)
    if infoobject is None or not infoobject.master_data:
        raise FormulaError.at(
            node, f"{field.name} has no attributes: it needs an InfoObject with master data. Or use LOOKUP."
        )
    scope.named("infoobjects", field.infoobject, node)
    names = [*(_compounding_field(name, node, scope) for name in infoobject.compound), field.name]
    keys = [scope.source_field(name, node) for name in names]
    return lookup(node, scope, LookupStore.named(infoobject.master_data, node, scope), node.attribute, keys)


def _compounding_field(infoobject: str, node: Node, scope: Scope) -> str:
    names = [field.name for field in scope.source if field.infoobject == infoobject]
    if len(names) != 1:
        count = f"several ({', '.join(names)})" if names else "none"
        raise FormulaError.at(
            node,
            f"The attributes of {node.value} also depend on the InfoObject {infoobject}, so one source "
            f"field must have it, but {scope.source.name} has {count}. Use LOOKUP to name the key yourself.",
        )
    return names[0]


def _check_keys(
    node: Node, store: LookupStore, fields: Sequence[Field], keys: Sequence[Term], day: Term | None
) -> None:
    name = store.structure.name
    if not fields and day is None:
        raise FormulaError.at(node, f"The store {name} has no key to look up by. Give it one.")
    if len(keys) != len(fields):
        wanted = ", ".join(field.name for field in fields) or "its dates alone"
        raise FormulaError.at(
            node,
            f"The key of {name} is {wanted}: give {len(fields)} key values in that order, not {len(keys)}.",
        )


def _key(term: Term, field: Field, store: LookupStore) -> Term:
    wanted_by = f"The key field {field.name} of {store.structure.name}"
    if term.type == NOTHING:
        return terms.retyped(term, field.type)
    if field.type == DATE:
        return terms.to_date(term, wanted_by)
    if field.type.is_number:
        terms.to_number(term, wanted_by)
    elif field.type.kind in ("char", "text") or (field.type.is_text and not term.type.is_number):
        return terms.to_text(term, wanted_by)
    elif field.type.is_text and not term.is_whole:
        terms.to_whole(term, wanted_by)
    elif not field.type.is_text and not term.type.is_text and term.type != field.type:
        raise term.refuse(f"{wanted_by} is {field.type}, but {term.description}.")
    return term if term.field and term.type == field.type else terms.written(term)


def _cast_key(values: pa.Array, field: Field) -> tuple[pa.Array, np.ndarray]:
    """The values in the key field's type, and those that it cannot hold, which no row can have."""
    cannot_be_there = np.zeros(len(values), bool)
    typed, unfit = cast_unrounded(values, field.type)
    cannot_be_there[unfit] = True
    return typed, cannot_be_there


def _count(
    frame: Frame, is_miss: np.ndarray, store: LookupStore, keys: dict[str, pa.Array], days: pa.Array | None
) -> None:
    own = np.flatnonzero(is_miss & frame.is_live)
    misses = Misses(store.structure.name, frame.rows[own], lambda some: key_examples(keys, days, own[some]))
    frame.outcome.misses.append(misses)


def _misses(
    is_miss: np.ndarray, store: LookupStore, keys: dict[str, pa.Array], days: pa.Array | None
) -> dict[int, Failure]:
    texts = {name: as_text(values).to_pylist() for name, values in keys.items()}
    dates = as_text(days).to_pylist() if days is not None else None

    def explain(row: int) -> Failure:
        key = key_text({name: values[row] for name, values in texts.items()}, dates and dates[row])
        text = f"{store.structure.name} has no row {'for ' if texts else ''}{key}. Load it there first."
        return Failure(LOOKUP_MISS, ", ".join(values[row] for values in texts.values()), text)

    return failing(is_miss, explain)
