"""Reading what is active. Commands that must start fast import this, so it imports nothing heavy."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from django.db.models import QuerySet

from etlapp.modeling.kinds import noun
from etlapp.modeling.models import Definition, Version
from etlapp.prepared import prepared
from etlcore.definitions.flow import Flow, Reference
from etlcore.definitions.sources import Source
from etlcore.definitions.targets import Destination
from etlcore.errors import LoadlightError, suggestion

Key = TypeVar("Key")
Needs = Mapping[Reference, Iterable[Reference]]


def active_versions() -> dict[Reference, Version]:
    """Read in one query, so they all belong to one moment."""
    versions = {}
    for definition in _definitions():
        if definition.active:
            definition.active.definition = definition
            versions[definition.reference] = definition.active
    return versions


def filled_targets() -> set[str]:
    """The stores that hold data, and the destinations that a request has written to."""
    written = Definition.objects.filter(kind="destinations", received_requests__state="published")
    filled = Definition.objects.filter(holds_data=True)
    return {*filled.values_list("name", flat=True), *written.values_list("name", flat=True).distinct()}


def active_flow() -> Flow:
    return flow_of(active_versions().values())


def flow_of(versions: Iterable[Version]) -> Flow:
    """Select the versions with their definitions, or each costs a query."""
    return flow_from_contents({version.definition.reference: version.content for version in versions})


def flow_from_contents(contents: Mapping[Reference, Any]) -> Flow:
    by_kind: dict[str, dict[str, Any]] = defaultdict(dict)
    for (kind, name), content in contents.items():
        by_kind[kind][name] = content
    require_installed_kinds(by_kind)
    return Flow.model_validate(by_kind)


def require_installed_kinds(by_kind: Mapping[str, Any]) -> None:
    for kind, known in (("sources", Source.kinds()), ("destinations", Destination.kinds())):
        for name, content in by_kind.get(kind, {}).items():
            if content["type"] not in known:
                raise LoadlightError(
                    f'The {noun(kind)} "{name}" has the type "{content["type"]}", which is not installed. '
                    "Install the package that brings it, and start Loadlight again."
                )


def find(kind: str, name: str) -> Definition:
    """The object of that name, which has an active version."""
    if found := _active(kind, name):
        return found[0]
    active = Definition.objects.filter(kind=kind, active__isnull=False)
    names = list(active.values_list("name", flat=True))
    remedy = suggestion(name, names) or ("" if names else ' Define one with "loadlight apply FLOW.yaml".')
    raise LoadlightError(f'There is no active {noun(kind)} "{name}".{remedy}')


def versions_needed(definitions: Iterable[Definition]) -> list[Version]:
    """Their active versions and all that those need."""
    versions = active_versions()
    needed = reachable({definition.reference for definition in definitions}, _needs_of(versions))
    return [version for reference, version in versions.items() if reference in needed]


def users_of(references: Iterable[Reference], versions: Mapping[Reference, Version]) -> set[Reference]:
    """The active objects that need any of these, directly or through others."""
    users = defaultdict(list)
    for user, needs in _needs_of(versions).items():
        for need in needs:
            users[need].append(user)
    return reachable({user for reference in references for user in users[reference]}, users)


def _needs_of(versions: Mapping[Reference, Version]) -> Needs:
    return {reference: [Reference(*need) for need in found.needs] for reference, found in versions.items()}


def reachable(start: Collection[Key], links: Mapping[Key, Iterable[Key]]) -> set[Key]:
    """These, and all that the links lead to from them."""
    reached, waiting = set(start), list(start)
    while waiting:
        new = set(links.get(waiting.pop(), ())) - reached
        reached |= new
        waiting.extend(new)
    return reached


@prepared
def _definitions() -> QuerySet[Definition]:
    return Definition.objects.select_related("active").order_by("pk")


@prepared
def _active(kind: str, name: str) -> QuerySet[Definition]:
    return Definition.objects.filter(kind=kind, name=name, active__isnull=False).select_related("active")
