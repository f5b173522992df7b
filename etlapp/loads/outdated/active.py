"""The active loads, each with all that it needs."""

from dataclasses import dataclass
from functools import cached_property

from etlapp.loads.requests.pointers.routes import Route
from etlapp.modeling import catalog
from etlapp.modeling.models import Definition, Version
from etlcore.definitions.flow import STRUCTURE_KINDS, Flow, Reference


@dataclass(frozen=True)
class ActiveLoad:
    definition: Definition
    target: str
    route: Route
    versions: list[Version]

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def version_ids(self) -> tuple[int, ...]:
        return tuple(sorted(version.pk for version in self.versions))


class Active:
    """At one moment. The flow is parsed only for those who need it."""

    def __init__(self) -> None:
        self.versions = catalog.active_versions()
        self._needs = {
            reference: [Reference(*need) for need in version.needs]
            for reference, version in self.versions.items()
        }

    @cached_property
    def flow(self) -> Flow:
        return catalog.flow_of(self.versions.values())

    @property
    def load_names(self) -> list[str]:
        return sorted((name for kind, name in self.versions if kind == "loads"), key=str.casefold)

    def load(self, name: str) -> ActiveLoad:
        own = Reference("loads", name)
        names = self.versions[own].content["transformation"]
        first, last = (names, names) if isinstance(names, str) else (names[0], names[-1])
        source, target = self._end(first, "source"), self._end(last, "target")
        needed = [
            self.versions[each] for each in catalog.reachable({own}, self._needs) if each in self.versions
        ]
        definition = self.versions[own].definition
        return ActiveLoad(definition, target.name, Route(definition.pk, source.pk, target.pk), needed)

    def loads_using(self, references: set[Reference]) -> list[str]:
        users = references | catalog.users_of(references, self.versions)
        return [name for name in self.load_names if Reference("loads", name) in users]

    def _end(self, transformation: str, end: str) -> Definition:
        name = self.versions[Reference("transformations", transformation)].content[end]
        found = (self.versions.get(Reference(kind, name)) for kind in STRUCTURE_KINDS)
        return next(filter(None, found)).definition
