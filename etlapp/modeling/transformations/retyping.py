"""The types that a transformation's draft gives to its target's fields, while others edit that target."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from etlapp.modeling.drafts import Draft, discard_draft, read_draft, save_draft
from etlapp.modeling.models import Definition
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow
from etlcore.fields import FieldType
from etlcore.transform.widening import widened


def retyped(target: Any, changes: Mapping[str, FieldSpec]) -> Any:
    """Only the type is taken from a change. All else is as the target says now."""
    fields = {
        name: _of_type(field, changes[name].type) if name in changes else field
        for name, field in target.fields.items()
    }
    return target.model_copy(update={"fields": fields})


def follow_targets(before: Flow, after: Flow) -> None:
    """Fits the drafts' types to an activation that has retyped or removed the same fields."""
    for definition in Definition.objects.filter(kind="transformations", has_draft=True):
        draft = read_draft(definition)
        if not draft.target_changes or not before.find_structure(draft.spec.target):
            continue
        old, new = before.structure(draft.spec.target), after.structure(draft.spec.target)
        changes = {}
        for name, field in draft.target_changes.items():
            was, now = old.find(name), new.find(name)
            if was and now and field.type:
                merged = merged_type(was.type, now.type, FieldType.parse(field.type))
                if merged != now.type:
                    changes[now.name] = _of_type(field, str(merged))
        if changes != draft.target_changes:
            save_draft(definition, replace(draft, target_changes=changes), definition.edited_by)


@contextmanager
def target_draft_kept(draft: Draft, active: Flow) -> Iterator[None]:
    """Around the activation of `draft`. Its target's own draft stays a draft, with the new types."""
    reference = active.find_structure(draft.spec.target) if draft.target_changes else None
    target = reference and Definition.objects.filter(**reference._asdict(), has_draft=True).first()
    if not target:
        yield
        return
    edited, editor, was = read_draft(target).spec, target.edited_by, active.get(target.reference).fields
    discard_draft(target, editor)
    yield
    target.refresh_from_db()
    changes = {}
    for name, field in draft.target_changes.items():
        if name in was and name in edited.fields:
            types = (was[name].type, edited.fields[name].type, field.type)
            if types[0] == types[1]:
                changes[name] = field
            elif types[0] and types[1] and types[2]:
                changes[name] = _of_type(
                    field, str(merged_type(*(FieldType.parse(str(each)) for each in types)))
                )
    save_draft(target, Draft(retyped(edited, changes)), editor)


def merged_type(base: FieldType, theirs: FieldType, ours: FieldType) -> FieldType:
    """Two widenings add up. In any other conflict, the edit that was made on the target itself stands."""
    if theirs == base:
        return ours
    are_wider = widened(theirs, base) == theirs and widened(ours, base) == ours
    return (are_wider and widened(theirs, ours)) or theirs


def _of_type(field: FieldSpec, name: str | None) -> FieldSpec:
    if name is None:
        return field
    key_figure = field.key_figure if FieldType.parse(name).is_number else None
    return field.model_copy(update={"type": name, "key_figure": key_figure})
