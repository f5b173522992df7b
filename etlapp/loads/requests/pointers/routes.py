"""Which load carried records from where to where. Pointers and stack entries belong to one route."""

from dataclasses import asdict, dataclass
from typing import Protocol, Self

from django.db.models import QuerySet

from etlapp.loads.models import LoadRequest
from etlapp.modeling.models import Definition
from etlapp.prepared import prepared
from etlcore.definitions.flow import Flow


class OnRoute(Protocol):
    """A request, or the context of a run."""

    @property
    def load_id(self) -> int | None: ...

    @property
    def source_id(self) -> int | None: ...

    @property
    def target_id(self) -> int | None: ...


@dataclass(frozen=True)
class Route:
    """It holds the objects' ids, which outlive a rename and never pass to a namesake of another kind."""

    load_id: int | None
    source_id: int | None
    target_id: int | None

    @classmethod
    def of(cls, run: OnRoute) -> Self:
        return cls(run.load_id, run.source_id, run.target_id)

    @classmethod
    def of_load(cls, load: Definition, flow: Flow) -> Self:
        """The one that the load takes under these definitions."""
        source, target = (structure_id(flow, name) for name in flow.ends_of(load.name))
        return cls(load.pk, source, target)

    def filter(self, prefix: str = "") -> dict[str, int | None]:
        """The lookups that select its rows, such as stack entries with the prefix "request__"."""
        return {prefix + name: pk for name, pk in asdict(self).items()}

    def requests(self) -> QuerySet[LoadRequest]:
        return LoadRequest.objects.filter(**self.filter()).order_by("pk")


def structure_id(flow: Flow, name: str) -> int | None:
    """None for the source of an edit by hand, which is no object."""
    reference = flow.find_structure(name)
    return next(iter(_id_of(*reference)), None) if reference else None


@prepared
def _id_of(kind: str, name: str) -> QuerySet[Definition, int]:
    return Definition.objects.filter(kind=kind, name=name).values_list("pk", flat=True)
