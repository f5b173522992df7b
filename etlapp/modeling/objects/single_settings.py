"""Changing single keys of active objects, as a remedy does."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from etlapp.access import acting
from etlapp.access.roles import Role
from etlapp.modeling import catalog
from etlapp.modeling.activation import activate_flow
from etlapp.modeling.allowed_paths import pass_on_applied_path
from etlapp.modeling.drafts import discard_draft, read_draft, save_draft
from etlapp.modeling.kinds import describe
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.transformations.retyping import merged_type
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import LoadlightError
from etlcore.fields import FieldType
from etlcore.growth.step import Keys, Step, with_value


def change_setting(path: Sequence[str], value: Any, user: str) -> None:
    change_settings({tuple(path): value}, user)


def change_settings(settings: Mapping[Keys, Any], user: str) -> None:
    """Activates just these changes, all or none. Edits that were not active stay drafts, and get them too."""
    with locked_catalog():
        definitions = {Reference(*path[:2]): catalog.find(*path[:2]) for path in settings}
        active = catalog.flow_of(each.active for each in definitions.values() if each.active)
        step = _applied(active, settings)
        changed = [each for each in definitions if step.after.get(each) != active.get(each)]
        if not changed:
            return
        acting.require(Role.MODELLER, f"That would change the {describe(changed[0])}.")
        edited = [definitions[each] for each in changed if definitions[each].has_draft]
        drafts = [(each, read_draft(each), each.edited_by) for each in edited]
        for definition in edited:
            discard_draft(definition, user)
        activate_flow(step.changes, user, draft_of=changed[0])
        for reference in changed:
            pass_on_applied_path(reference.kind, active.get(reference), step.after.get(reference))
        for definition, draft, editor in drafts:
            definition.refresh_from_db()
            own = {path[2:]: value for path, value in settings.items() if path[:2] == definition.reference}
            spec = _in_draft(draft.spec, active.get(definition.reference), own)
            save_draft(definition, replace(draft, spec=spec), editor)


def _applied(active: Flow, settings: Mapping[Keys, Any]) -> Step:
    step = Step(active)
    for path, value in settings.items():
        try:
            step.set(path, value)
        except KeyError as error:
            gone = f'The {describe(Reference(*path[:2]))} no longer has "{error.args[0]}".'
            raise LoadlightError(f"{gone} Set the request red, and run the load again.") from error
    return step


def _in_draft(draft: Any, active: Any, settings: Mapping[Keys, Any]) -> Any:
    """It keeps a field or a rule that it has added itself, and its own type or key gains the change."""
    for keys, value in settings.items():
        base, theirs, wanted = _at(active, keys), _at(draft, keys), value
        if theirs is not None and theirs != base:
            if keys[0] in ("fields", "rules") and len(keys) == 2:
                continue
            if keys[-1] == "type" and base:
                wanted = str(merged_type(*map(FieldType.parse, (base, theirs, value))))
            elif keys == ("key",):
                wanted = tuple(dict.fromkeys([*theirs, *(name for name in value if name not in base)]))
        with suppress(KeyError):
            draft = with_value(draft, keys, wanted)
    return draft


def _at(whole: Any, keys: Keys) -> Any:
    for key in keys:
        whole = dict(whole or {}).get(key)
    return whole
