"""A change that goes through several objects at once, with all that its preview shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from etlcore.definitions.base import Spec
from etlcore.definitions.flow import Flow, Reference

Keys = tuple[str, ...]  # As in a flow file.


class FieldChange(NamedTuple):
    owner: Reference
    field: str  # Blank for an InfoObject.
    before: str  # Blank for a new field.
    after: str


class NewRule(NamedTuple):
    transformation: str
    field: str
    formula: str


@dataclass
class Step:
    after: Flow  # All that is active, with the changes so far.
    settings: dict[Keys, Any] = field(default_factory=dict)
    fields: dict[tuple[Reference, str], FieldChange] = field(default_factory=dict)
    rules: list[NewRule] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What it leaves alone, and what a person should check.
    obstacles: list[str] = field(default_factory=list)

    def set(self, keys: Keys, value: Any) -> None:
        kind, name, *within = keys
        changed = with_value(self.after.get(Reference(kind, name)), within, value)
        self.after = self.after.model_copy(update={kind: getattr(self.after, kind) | {name: changed}})
        self.settings[keys] = value

    def show(self, change: FieldChange) -> None:
        first = self.fields.get((change.owner, change.field), change)
        self.fields[change.owner, change.field] = change._replace(before=first.before)

    def note(self, text: str) -> None:
        self.notes += [] if text in self.notes else [text]

    def refuse(self, text: str) -> None:
        self.obstacles += [] if text in self.obstacles else [text]

    @property
    def changes(self) -> Flow:
        """The objects that it would activate."""
        objects: dict[str, dict[str, Any]] = {}
        for kind, name, *_ in self.settings:
            objects.setdefault(kind, {})[name] = self.after.get(Reference(kind, name))
        return Flow().model_copy(update=objects)


def with_value(spec: Spec, keys: Sequence[str], value: Any) -> Any:
    """Raises KeyError if a key before the last is missing."""
    return type(spec).model_validate(_replaced(spec, keys, value))


def _replaced(whole: Any, keys: Sequence[str], value: Any) -> Any:
    if not keys:
        return value
    parts = dict(whole or {})
    return parts | {keys[0]: _replaced(parts[keys[0]] if keys[1:] else None, keys[1:], value)}
