from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from etlcore.definitions.base import Spec
from etlcore.definitions.chains import Chain
from etlcore.definitions.connections import Connection
from etlcore.definitions.conversions import Conversion, Meaning
from etlcore.definitions.fields import FILE_TRAITS, FieldSpec, FieldTraits, InfoObject
from etlcore.definitions.kinds import AnyKind
from etlcore.definitions.loads import Load
from etlcore.definitions.sources import Delta, Source
from etlcore.definitions.targets import Destination, InfoSource, Store
from etlcore.definitions.transformations import Library, Transformation
from etlcore.fields import Field, FieldType, Structure

# These share one set of names, as a transformation names its source and target without their kind.
STRUCTURE_KINDS = ("sources", "infosources", "stores", "destinations")
# So do these, as "loadlight run" takes either.
RUNNABLE_KINDS = ("loads", "chains")


class Reference(NamedTuple):
    kind: str  # A top-level key of a flow file.
    name: str


class Flow(Spec):
    """Any set of objects: a flow file, all that is active, or the plan that a request runs."""

    connections: dict[str, Connection] = {}
    meanings: dict[str, Meaning] = {}
    conversions: dict[str, Conversion] = {}
    infoobjects: dict[str, InfoObject] = {}
    libraries: dict[str, Library] = {}
    sources: dict[str, Annotated[Source, AnyKind]] = {}
    infosources: dict[str, InfoSource] = {}
    stores: dict[str, Store] = {}
    destinations: dict[str, Annotated[Destination, AnyKind]] = {}
    transformations: dict[str, Transformation] = {}
    loads: dict[str, Load] = {}
    chains: dict[str, Chain] = {}

    def references(self) -> Iterator[Reference]:
        return (Reference(kind, name) for kind in Flow.model_fields for name in getattr(self, kind))

    def get(self, reference: Reference) -> Any:
        return getattr(self, reference.kind).get(reference.name)

    def overlaid(self, other: "Flow") -> "Flow":
        return self.model_copy(update={kind: getattr(self, kind) | objects for kind, objects in other})

    def ends_of(self, load: str) -> tuple[str, str]:
        """The names of a load's source and target."""
        names = self.loads[load].transformation
        return self.transformations[names[0]].source, self.transformations[names[-1]].target

    def target(self, name: str) -> Store | Destination:
        return self.stores[name] if name in self.stores else self.destinations[name]

    def reads_files(self, name: str) -> bool:
        """Whether this is a source whose kind reads files."""
        return name in self.sources and self.sources[name].kind.reads_files

    def reads_table(self, name: str) -> bool:
        """Whether this is a source whose kind reads the present rows of a table."""
        return name in self.sources and self.sources[name].kind.reads_table

    def delta_of(self, name: str) -> Delta | None:
        """None for a store too, whose delta is its change log."""
        return self.sources[name].delta if name in self.sources else None

    def record_mode_of(self, name: str) -> str:
        """The field that a source names for it. Empty for a store."""
        return self.sources[name].record_mode if name in self.sources else ""

    def find_structure(self, name: str) -> Reference | None:
        return next((Reference(kind, name) for kind in STRUCTURE_KINDS if name in getattr(self, kind)), None)

    def structure(self, name: str) -> Structure:
        """The fields of an object that has passed its checks."""
        reference = self.find_structure(name)
        if reference is None:
            raise KeyError(name)
        spec = self.get(reference)
        spelled = {field.casefold(): field for field in spec.fields}
        key = tuple(spelled[field.casefold()] for field in spec.key)
        fields = [self._resolve(field, written, field in key) for field, written in spec.fields.items()]
        if reference.kind == "sources":
            fields = list(map(spec.as_read, fields))
        return Structure(name, tuple(fields), key)

    def _resolve(self, name: str, spec: FieldSpec, is_key: bool) -> Field:
        return _field(name, spec, self.infoobjects[spec.infoobject] if spec.infoobject else None, is_key)


@lru_cache(maxsize=4096)
def _field(name: str, spec: FieldSpec, infoobject: InfoObject | None, is_key: bool) -> Field:
    """Every check of a request asks for its structures."""
    shared = infoobject or FieldTraits()
    traits = {
        trait: getattr(shared if getattr(spec, trait) in (None, "") else spec, trait)
        for trait in FieldTraits.model_fields
    }
    field_type = FieldType.parse(traits.pop("type"))
    is_key_figure = traits.pop("key_figure") is not False and field_type.is_number and not is_key
    traits |= {trait: getattr(spec, trait) for trait in ("infoobject", "round", *FILE_TRAITS)}
    return Field(name, field_type, is_key_figure=is_key_figure, **traits)
