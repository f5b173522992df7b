"""Checking changes against all that is active, and freezing them into versions."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from django.db.models import Max

from etlapp.access import acting, audit
from etlapp.access.roles import Role
from etlapp.modeling import code_rights
from etlapp.modeling.allowed_paths import note_applied_paths
from etlapp.modeling.catalog import active_flow, active_versions, filled_targets, flow_of, users_of
from etlapp.modeling.connections import check_addresses, keep_passwords
from etlapp.modeling.drafts import Draft, discard_draft, read_draft, same_content, save_draft, set_draft_aside
from etlapp.modeling.kinds import describe, noun
from etlapp.modeling.locking import locked_catalog, needs_locked_catalog
from etlapp.modeling.models import Definition, Version
from etlapp.modeling.objects.deleted import definition_for
from etlapp.modeling.transformations.retyping import follow_targets, retyped, target_draft_kept
from etlcore.checks.flow import check_flow
from etlcore.checks.needs import needs
from etlcore.checks.rule_changes import check_gained_fields, check_key_rules
from etlcore.definitions.database_urls import split_secrets
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import DefinitionError, Problem
from etlcore.formulas.shifts import check_later_shifts
from etlcore.stores.checks import check_store_change


@dataclass(frozen=True)
class Activation:
    changed: list[Version]
    unchanged: list[Reference]
    warnings: list[Problem]


def check_changes(changes: Flow, builtin: bool = False) -> list[Problem]:
    """The problems that activating would bring: in these objects, and in the active ones that need them."""
    versions = active_versions()
    before = flow_of(versions.values())
    after = before.overlaid(changes)
    affected = _affected(changes, versions)
    problems = [*_redefinitions(changes, versions, builtin), *check_flow(after, only=affected)]
    problems += check_addresses(changes, before)
    faulty = {problem.path[:2] for problem in problems if not problem.is_warning}
    for reference in affected:
        holds_data = reference in versions and versions[reference].definition.holds_data
        if (
            holds_data
            and reference.kind == "stores"
            and faulty.isdisjoint({reference, *needs(after, reference)})
        ):
            problems += check_store_change(before, after, reference.name)
            problems += _mixed_paddings(before, after, reference, versions)
    if not faulty:
        filled = filled_targets()
        transformations = [reference.name for reference in affected if reference.kind == "transformations"]
        problems += check_later_shifts(before, after, transformations)
        for name in transformations:
            problems += check_key_rules(before, after, name, filled)
            problems += check_gained_fields(before, after, name)
    return problems


def activate_flow(
    flow: Flow, user: str, builtin: bool = False, draft_of: Reference | None = None
) -> Activation:
    """Checks, saves and activates, all or none. Drafts in its way, but `draft_of`, are set aside."""
    with locked_catalog():
        problems = check_changes(flow, builtin)
        if not all(problem.is_warning for problem in problems):
            raise DefinitionError(problems)
        versions = active_versions()
        after = flow_of(versions.values()).overlaid(flow)
        changed, unchanged = [], []
        for reference in flow.references():
            spec = flow.get(reference)
            if reference in versions and same_content(versions[reference].content, spec.content()):
                unchanged.append(reference)
                continue
            definition = definition_for(reference, builtin)
            if reference != draft_of and _has_other_edits(definition, Draft(spec)):
                set_draft_aside(definition, user)
                problems.append(_replaced_draft_warning(definition))
            changed.append(_freeze(definition, Draft(spec), _needs(after, reference), user))
        _refresh_needs(changed, versions, after)
        follow_targets(flow_of(versions.values()), after)
        _keep_passwords(flow, user)
        if acting.is_owner() and draft_of is None:
            note_applied_paths(flow)
    return Activation(changed, unchanged, problems)


def activate_draft(definition: Definition, user: str) -> Activation:
    with locked_catalog():
        definition.refresh_from_db()
        draft, active = read_draft(definition), active_flow()
        changes = changes_of(definition.reference, draft, active)
        with target_draft_kept(draft, active):
            activation = activate_flow(changes, user, draft_of=definition.reference)
        definition.refresh_from_db()
        discard_draft(definition, user)
    return activation


def changes_of(reference: Reference, draft: Draft, active: Flow) -> Flow:
    """What activating this draft would activate: its object and, if it changes fields there, its target."""
    objects = {reference.kind: {reference.name: draft.spec}}
    if draft.target_changes and (target := active.find_structure(draft.spec.target)):
        objects[target.kind] = {target.name: retyped(active.get(target), draft.target_changes)}
    return Flow().model_copy(update=objects)


def _mixed_paddings(
    before: Flow, after: Flow, store: Reference, versions: Mapping[Reference, Version]
) -> Iterator[Problem]:
    """A numc is padded as it is read. As a text, each value would keep the length that it once had."""
    now = after.structure(store.name)
    for old in before.structure(store.name):
        if old.type.kind != "numc" or not (new := now.find(old.name)) or new.type.kind == "numc":
            continue
        specs = [each.content["fields"].get(old.name) for each in versions[store].definition.versions.all()]
        if shared := versions.get(Reference("infoobjects", old.infoobject)):
            specs += [each.content for each in shared.definition.versions.all()]
        types = {spec if isinstance(spec, str) else spec.get("type") or "" for spec in specs if spec}
        if any(each.startswith("numc") for each in types - {str(old.type)}):
            text = (
                f"Store {store.name} holds data, and field {new.name} has had another length, so as a text "
                "its values would differ in their leading zeros. Load a new store from this one."
            )
            yield Problem((*store, "fields", new.name), text)


def _keep_passwords(flow: Flow, user: str) -> None:
    """A password is no part of a version, so it can change where nothing else does."""
    for name, connection in flow.connections.items():
        if split_secrets(connection.url)[1]:
            subject = describe(Reference("connections", name))
            acting.require(Role.DEVELOPER, f"That would set the password of {subject}.")
            audit.record(audit.Action.ACTIVATION, user, subject, "Password set")
    keep_passwords(flow)


def _affected(changes: Flow, versions: Mapping[Reference, Version]) -> list[Reference]:
    named = list(changes.references())
    differing = [
        reference
        for reference in named
        if reference not in versions
        or not same_content(versions[reference].content, changes.get(reference).content())
    ]
    # A new object can take over a name that others use for an object of another kind or letter case.
    folded = {reference.name.casefold() for reference in differing}
    namesakes = [reference for reference in versions if reference.name.casefold() in folded]
    return named + sorted(users_of(namesakes, versions) - set(named))


def _redefinitions(changes: Flow, versions: Mapping[Reference, Version], builtin: bool) -> Iterator[Problem]:
    for reference in changes.references():
        if not builtin and reference in versions and versions[reference].definition.builtin:
            yield Problem(
                reference,
                f"This {noun(reference.kind)} is built in and cannot be redefined. "
                "Leave it out: a transformation can name it as its target all the same.",
            )


def _has_other_edits(definition: Definition, incoming: Draft) -> bool:
    return definition.has_draft and read_draft(definition) != incoming


def _replaced_draft_warning(definition: Definition) -> Problem:
    text = (
        f"This replaces edits that {definition.edited_by} had not activated. "
        f"They are kept, and the {noun(definition.kind)}'s page offers to restore them."
    )
    return Problem(definition.reference, text, is_warning=True)


def _freeze(definition: Definition, draft: Draft, needed: list[list[str]], user: str) -> Version:
    code_rights.require_same_code(definition.reference, code_rights.active_spec(definition), draft.spec)
    last = definition.versions.aggregate(last=Max("number"))["last"] or 0
    definition.active = version = definition.versions.create(
        number=last + 1, content=draft.spec.content(), needs=needed, activated_by=user
    )
    save_draft(definition, draft, user)
    if not definition.builtin:
        detail = f"Version {version.number} activated"
        audit.record(audit.Action.ACTIVATION, user, describe(definition.reference), detail)
    return version


def _needs(flow: Flow, reference: Reference) -> list[list[str]]:
    return [list(need) for need in sorted(needs(flow, reference))]


def _refresh_needs(changed: Collection[Version], before: Mapping[Reference, Version], after: Flow) -> None:
    """An unchanged rule can come to need another object, as when its field names a new meaning."""
    references = {version.definition.reference for version in changed}
    for user in users_of(references, before) - references:
        Version.objects.filter(pk=before[user].pk).update(needs=_needs(after, user))


@needs_locked_catalog
def freeze_all(
    after: Flow, changed: Collection[Reference], users: Collection[Reference], user: str
) -> list[Version]:
    """Activates objects that the caller has checked, over their drafts, and renews the needs of `users`."""
    definitions = {reference: version.definition for reference, version in active_versions().items()}
    for each in users:
        if each not in changed:
            Version.objects.filter(pk=definitions[each].active_id or 0).update(needs=_needs(after, each))
    return [_freeze(definitions[each], Draft(after.get(each)), _needs(after, each), user) for each in changed]
