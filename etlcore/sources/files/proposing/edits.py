"""What a person has changed in the proposed fields, kept apart so that it outlasts a new proposal."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from etlcore.definitions.fields import FieldSpec
from etlcore.sources.files.formats.headers import folded

Fields = Mapping[str, FieldSpec]


class FieldEdits(BaseModel):
    """Each goes by its field's column. That of a column which is gone waits for it to come back."""

    changed: dict[str, dict[str, Any]] = {}  # Traits, and "name".
    removed: list[str] = []
    added: list[tuple[str, FieldSpec]] = []
    order: list[str] = []  # Of the names. Empty while it is the file's.

    def applied(self, proposed: Fields) -> dict[str, FieldSpec]:
        own, rows = {name.casefold() for name, _ in self.added}, []
        own_columns = {column_of(*each) for each in self.added}
        for name, spec in proposed.items():
            column = column_of(name, spec)
            traits = dict(self.changed.get(column, {}))
            new_name = traits.pop("name", name)
            if not (column in self.removed or column in own_columns or new_name.casefold() in own):
                rows.append((new_name, spec.model_copy(update=traits)))
        places = {name: place for place, name in enumerate(self.order)}
        fields: dict[str, FieldSpec] = {}
        for name, spec in sorted(rows + self.added, key=lambda row: places.get(row[0], len(places))):
            is_taken = name in fields
            fields[f"{name}_" if is_taken else name] = (
                spec.model_copy(update={"column": spec.column or name}) if is_taken else spec
            )
        return fields

    def after(self, proposed: Fields, typed: Fields) -> "FieldEdits":
        """With what makes `typed` of `proposed`."""
        before = {column_of(name, spec): (name, spec) for name, spec in proposed.items()}
        changed = {column: traits for column, traits in self.changed.items() if column not in before}
        added, kept, uses = [], set[str](), Counter(column_of(*each) for each in typed.items())
        for name, spec in typed.items():
            column = column_of(name, spec)
            if column not in before or uses[column] > 1:
                added.append((name, spec))
                continue
            kept.add(column)
            old = dict(before[column][1]) | {"name": before[column][0]}
            new = dict(spec) | {"name": name}
            chosen = self.changed.get(column, {})  # It stays chosen while the proposal happens to agree.
            if traits := {k: value for k, value in new.items() if value != old[k] or k in chosen}:
                changed[column] = traits
        removed = [each for each in self.removed if each not in before] + [c for c in before if c not in kept]
        is_reordered = [column_of(*each) for each in typed.items()] != [
            each for each in before if each in kept
        ]
        return FieldEdits(
            changed=changed, removed=removed, added=added, order=[*typed] if is_reordered else []
        )


def column_of(name: str, spec: FieldSpec) -> str:
    return f"at {spec.position.partition('-')[0]}" if spec.position else folded(spec.column or name)
