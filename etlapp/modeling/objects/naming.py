"""Giving objects their names: creating, copying and renaming."""

from collections.abc import Iterator

from django.db.models import Q, QuerySet

from etlapp.modeling.activation import activate_draft, freeze_all
from etlapp.modeling.catalog import active_flow, active_versions, flow_of, users_of
from etlapp.modeling.drafts import Draft, read_draft, rewrite_replaced_drafts, same_content, save_draft
from etlapp.modeling.kinds import describe
from etlapp.modeling.locking import needs_locked_catalog
from etlapp.modeling.models import Definition, Version
from etlapp.modeling.objects.deleted import definition_for
from etlcore.checks.flow import check_flow
from etlcore.checks.names import check_object_name
from etlcore.checks.renaming import Renaming, named_in_code
from etlcore.definitions.flow import RUNNABLE_KINDS, STRUCTURE_KINDS, Flow, Reference
from etlcore.errors import DefinitionError, LoadlightError, Problem

IS_PRESENT = Q(active__isnull=False) | Q(has_draft=True)


def rivals_of(reference: Reference) -> list[Definition]:
    """The objects, deleted ones too, that have this name among the kinds that share names with it."""
    kinds = next(
        (each for each in (STRUCTURE_KINDS, RUNNABLE_KINDS) if reference.kind in each), reference[:1]
    )
    rivals = Definition.objects.filter(kind__in=kinds).defer("draft")
    return [rival for rival in rivals if rival.name.casefold() == reference.name.casefold()]


def require_free(reference: Reference, own: Definition | None = None) -> None:
    for problem in check_object_name(Flow(), reference):
        raise LoadlightError(problem.text)
    for rival in rivals_of(reference):
        if rival != own and (rival.active_id or rival.has_draft):
            raise LoadlightError(f"The {describe(rival.reference)} exists already. Choose another name.")


@needs_locked_catalog
def create(reference: Reference, draft: Draft, user: str) -> Definition:
    require_free(reference)
    definition = definition_for(reference)
    save_draft(definition, draft, user)
    return definition


@needs_locked_catalog
def copy(original: Definition, name: str, user: str) -> Definition:
    """A draft without a schedule. Connections have no drafts, so the copy of one is active at once."""
    draft = read_draft(original)
    if getattr(draft.spec, "schedule", None):
        draft = Draft(draft.spec.model_copy(update={"schedule": None}))
    definition = create(Reference(original.kind, name), draft, user)
    if original.kind == "connections":
        activate_draft(definition, user)
    return definition


def lines_naming(reference: Reference) -> list[Problem]:
    """In what is active and in drafts."""
    active = active_flow()
    flows = [active, active.overlaid(drafted_flow())]
    return list(dict.fromkeys(line for flow in flows for line in named_in_code(flow, reference)))


def drafted_flow() -> Flow:
    """The objects that have a draft, as drafted. They have passed no check."""
    objects: dict[str, dict[str, object]] = {}
    for definition in _with_drafts():
        objects.setdefault(definition.kind, {})[definition.name] = read_draft(definition).spec
    return Flow().model_copy(update=objects)


@needs_locked_catalog
def rename_in_catalog(definition: Definition, name: str, user: str) -> list[Version]:
    """Gives the new versions: its own, and those of the objects that name it. Drafts stay drafts."""
    renaming = Renaming(definition.reference, name)
    if lines_naming(renaming.old):
        raise LoadlightError("Code names it, and Loadlight does not rewrite code.")
    versions = active_versions()
    drafts = {each.pk: read_draft(each) for each in _with_drafts()}
    Definition.objects.filter(pk=definition.pk).update(name=name)
    frozen = _activate(renaming, versions, user) if definition.active_id else []
    for each in Definition.objects.filter(pk__in=drafts).select_related("active"):
        draft = Draft(renaming.within(drafts[each.pk].spec), renaming.within(drafts[each.pk].target_changes))
        if draft != read_draft(each):
            save_draft(each, draft, user)
    rewrite_replaced_drafts(renaming.within)
    return frozen


def _with_drafts() -> QuerySet[Definition]:
    return Definition.objects.filter(has_draft=True).select_related("active")


def _activate(renaming: Renaming, versions: dict[Reference, Version], user: str) -> list[Version]:
    after = renaming.of_flow(flow_of(versions.values()))
    users = users_of([renaming.old], versions) - {renaming.old}
    changed = [renaming.new, *_changed(versions, after, renaming.old)]
    problems = check_flow(after, only=dict.fromkeys([*changed, *users]))
    if errors := [problem for problem in problems if not problem.is_warning]:
        raise DefinitionError(errors)
    return freeze_all(after, changed, users, user)


def _changed(versions: dict[Reference, Version], after: Flow, renamed: Reference) -> Iterator[Reference]:
    for reference, version in versions.items():
        if reference != renamed and not same_content(version.content, after.get(reference).content()):
            yield reference
