"""Reading and writing an object's draft."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from django.utils import timezone

from etlapp.access import audit
from etlapp.modeling import code_rights
from etlapp.modeling.catalog import flow_from_contents
from etlapp.modeling.kinds import describe
from etlapp.modeling.locking import needs_locked_catalog
from etlapp.modeling.models import Definition, ReplacedDraft, RoutineDraft, RuleDraft, TransformationDraft
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.transformations import Rule, Transformation


@dataclass(frozen=True)
class Draft:
    spec: Any
    target_changes: dict[str, FieldSpec] = field(default_factory=dict)  # Only a transformation has any.


def same_content(one: Any, other: Any) -> bool:
    """Unlike ==, this minds the order of fields and rules."""
    return json.dumps(one) == json.dumps(other)


def read_draft(definition: Definition) -> Draft:
    """The object as it is being edited, which is its active version while it has no edits."""
    if definition.kind == "transformations":
        return _read_transformation(TransformationDraft.objects.get(definition=definition))
    if definition.active and not definition.has_draft:
        return _draft_of(definition, definition.active.content, {})
    return _draft_of(definition, definition.draft, {})


@needs_locked_catalog
def save_draft(definition: Definition, draft: Draft, user: str) -> None:
    _require_same_code(definition, draft.spec)
    content = draft.spec.content()
    is_active = definition.active is not None and same_content(content, definition.active.content)
    definition.has_draft = not is_active or bool(draft.target_changes)
    if definition.kind == "transformations":
        _write_transformation(definition, draft)
    else:
        definition.draft = content if definition.has_draft else None
    _save_edit(definition, user)


@needs_locked_catalog
def discard_draft(definition: Definition, user: str) -> None:
    if definition.active:
        save_draft(definition, _draft_of(definition, definition.active.content, {}), user)
    else:
        _require_same_code(definition, None)
        TransformationDraft.objects.filter(definition=definition).delete()
        definition.has_draft, definition.draft = False, None
        _save_edit(definition, user)


@needs_locked_catalog
def set_draft_aside(definition: Definition, user: str) -> None:
    draft = read_draft(definition)
    ReplacedDraft.objects.create(
        definition=definition,
        content=draft.spec.content(),
        target_changes=_contents(draft.target_changes),
        edited_by=definition.edited_by,
        replaced_by=user,
    )


@needs_locked_catalog
def restore_draft(definition: Definition, replaced: ReplacedDraft, user: str) -> None:
    if definition.has_draft:
        set_draft_aside(definition, user)
    save_draft(definition, _draft_of(definition, replaced.content, replaced.target_changes), user)
    replaced.delete()


@needs_locked_catalog
def drop_replaced_draft(definition: Definition, replaced: ReplacedDraft, user: str) -> None:
    _require_same_code(definition, _draft_of(definition, replaced.content, {}).spec)
    audit.record(
        audit.Action.DISCARD, user, describe(definition.reference), "Draft that was set aside discarded"
    )
    replaced.delete()


@needs_locked_catalog
def rewrite_replaced_drafts(rewritten: Callable[[Any], Any]) -> None:
    for replaced in ReplacedDraft.objects.select_related("definition"):
        draft = _draft_of(replaced.definition, replaced.content, replaced.target_changes)
        replaced.content = rewritten(draft.spec).content()
        replaced.target_changes = _contents(rewritten(draft.target_changes))
        replaced.save(update_fields=["content", "target_changes"])


def _require_same_code(definition: Definition, spec: Any) -> None:
    if code_rights.is_restricted():
        before = read_draft(definition).spec if definition.has_draft else code_rights.active_spec(definition)
        code_rights.require_same_code(definition.reference, before, spec)


def _save_edit(definition: Definition, user: str) -> None:
    definition.revision += 1
    definition.edited_by, definition.edited_at = user, timezone.now()
    # Not `holds_data`: requests set that without the catalog's lock.
    definition.save(update_fields=["active", "has_draft", "draft", "revision", "edited_by", "edited_at"])


def _draft_of(definition: Definition, content: Any, target_changes: dict[str, Any]) -> Draft:
    spec = flow_from_contents({definition.reference: content}).get(definition.reference)
    return Draft(spec, _field_specs(target_changes))


def _field_specs(contents: dict[str, Any]) -> dict[str, FieldSpec]:
    return {name: FieldSpec.model_validate(content) for name, content in contents.items()}


def _contents(fields: dict[str, FieldSpec]) -> dict[str, Any]:
    return {name: spec.content() for name, spec in fields.items()}


def _read_transformation(rows: TransformationDraft) -> Draft:
    groups: dict[str, dict[str, Any]] = {name: {} for name in ["", *rows.rule_groups]}
    for rule in rows.rules.all():
        groups[rule.group][rule.field] = {
            rule.kind: rule.kind == RuleDraft.Kind.INITIAL or rule.text,
            "aggregation": rule.aggregation or None,
            "on_miss": rule.on_miss,
        }
    routines: dict[str, Any] = {
        routine.kind: routine.code if routine.kind == "global_part" else {routine.language: routine.code}
        for routine in rows.routines.all()
    }
    settings = {
        "source": rows.source,
        "target": rows.target,
        "rules": groups.pop(""),
        "rule_groups": groups,
        "end_routine_fields": rows.end_routine_fields,
        "expert_aggregation": rows.expert_aggregation,
    }
    return Draft(Transformation.model_validate(settings | routines), _field_specs(rows.target_changes))


def _write_transformation(definition: Definition, draft: Draft) -> None:
    spec: Transformation = draft.spec
    TransformationDraft.objects.filter(definition=definition).delete()
    rows = TransformationDraft.objects.create(
        definition=definition,
        source=spec.source,
        target=spec.target,
        rule_groups=list(spec.rule_groups),
        end_routine_fields=list(spec.end_routine_fields),
        expert_aggregation=spec.expert_aggregation,
        target_changes=_contents(draft.target_changes),
    )
    RuleDraft.objects.bulk_create(
        RuleDraft(transformation=rows, group=group, field=name, position=position, **_rule_columns(rule))
        for group, rules in [("", spec.rules), *spec.rule_groups.items()]
        for position, (name, rule) in enumerate(rules.items())
    )
    if spec.global_part:
        rows.routines.create(kind=RoutineDraft.Kind.GLOBAL_PART, code=spec.global_part)
    for kind in (RoutineDraft.Kind.START, RoutineDraft.Kind.END, RoutineDraft.Kind.EXPERT):
        if routine := getattr(spec, kind):
            language = "python" if routine.sql is None else "sql"
            rows.routines.create(kind=kind, language=language, code=getattr(routine, language))


def _rule_columns(rule: Rule) -> dict[str, str]:
    kind = next(kind for kind in RuleDraft.Kind.values if getattr(rule, kind) not in (None, False))
    text = "" if rule.initial else getattr(rule, kind)
    return {"kind": kind, "text": text, "aggregation": rule.aggregation or "", "on_miss": rule.on_miss}
