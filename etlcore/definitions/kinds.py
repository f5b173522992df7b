"""What the kinds of sources and the kinds of destinations share: specs, entries and their registry."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from importlib.metadata import entry_points
from operator import or_
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    TypeVar,
    get_args,
    get_origin,
)

from pydantic import Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema

from etlcore.definitions.base import Spec
from etlcore.definitions.fields import FieldSpec
from etlcore.errors import LoadlightError

Faults = Iterable[tuple[tuple[str | int, ...], str]]  # Each has the keys below the object's own, and a text.

# A target's "type" also tells the types of stores apart.
_RESERVED = ("standard", "append", "cube")


class Place(NamedTuple):
    """Where a source's or a destination's rows lie. It is empty for files and stores."""

    database: str = ""
    table: str = ""
    query: str = ""  # From its first FROM on, as other columns are still the same rows.

    def __str__(self) -> str:
        rows = f"the table {self.table}" if self.table else f'"… from {self.query}"' if self.query else ""
        return " in ".join(filter(None, (rows, self.database))) or "no database"


class OfAKind(Spec):
    """The spec of a source or a destination.

    Each kind declares the shared settings itself, as a field or as a ClassVar with the one value that it has.
    So none is left to a default, and each kind keeps its own order of keys in a flow file.
    """

    shared_settings: ClassVar[tuple[str, ...]] = ("fields", "key", "connection", "path")

    if TYPE_CHECKING:

        @property
        def type(self) -> str: ...

        @property
        def fields(self) -> dict[str, FieldSpec]: ...

        @property
        def key(self) -> tuple[str, ...]: ...

        @property
        def connection(self) -> str: ...

        @property
        def path(self) -> str: ...

        @property
        def kind(self) -> "Kind[Any]": ...

    @staticmethod
    def kinds() -> "Registry[Any]":
        raise NotImplementedError


class AnyKind:
    """Annotates Source or Destination, which then stands for the specs of all kinds, told apart by "type"."""

    @staticmethod
    def __get_pydantic_core_schema__(base: type[OfAKind], handler: GetCoreSchemaHandler) -> CoreSchema:
        union: Any = reduce(or_, (kind.spec for kind in base.kinds().values()))
        return handler.generate_schema(Annotated[union, Field(discriminator="type")])


S = TypeVar("S", bound=OfAKind)


@dataclass(frozen=True, kw_only=True, eq=False)
class Kind(Generic[S]):
    """docs/contributing/kinds.md has the contract of each part."""

    spec: type[S]
    title: str  # Among the choices of a form.
    noun: str  # Before "source" or "destination".
    code_settings: tuple[str, ...]  # Only a developer may change or try these.
    place: Callable[[S], Place]  # A connection's database is filled in.

    @property
    def name(self) -> str:
        return get_args(self.spec.model_fields["type"].annotation)[0]

    def has(self, setting: str) -> bool:
        return setting in self.spec.model_fields

    def needs(self, setting: str) -> bool:
        return self.has(setting) and self.spec.model_fields[setting].is_required()

    def contradictions(self) -> Iterator[str]:
        """What keeps the entry from being registered."""
        annotation: Any = self.spec.model_fields["type"].annotation if self.has("type") else None
        if get_origin(annotation) is not Literal or len(get_args(annotation)) != 1:
            yield 'Its spec needs the field "type", as a Literal of the kind\'s name.'
        elif not self.needs("type"):
            yield 'The field "type" of its spec must have no default, or it would not be stored.'
        elif self.name in _RESERVED or not re.fullmatch("[a-z][a-z0-9_]*", str(self.name)):
            yield f'"{self.name}" cannot name a kind. Choose a lowercase word that is no type of store.'
        for setting in self.spec.shared_settings:
            if not (self.has(setting) or hasattr(self.spec, setting)):
                yield f'Its spec must state "{setting}", as a field or as a ClassVar.'
        for setting in self.code_settings:
            if not self.has(setting):
                yield f'"{setting}" is among its code_settings, but is no field of its spec.'


K = TypeVar("K", bound=Kind[Any])

Registry = dict[str, K]  # By name.


def registry(built_in: Iterable[K], group: str, entry_type: type[K]) -> Registry[K]:
    """With the kinds that installed packages name in this group of entry points."""
    kinds = {kind.name: kind for kind in built_in}
    for point in sorted(entry_points(group=group), key=lambda point: point.name):
        try:
            kind = point.load()
        except Exception as error:
            raise _unusable(point.value, group, f"Loading it has failed with {error!r}.") from error
        if not isinstance(kind, entry_type):
            raise _unusable(point.value, group, f"It is no {entry_type.__name__}.")
        if faults := " ".join(kind.contradictions()):
            raise _unusable(point.value, group, faults)
        if kind.name in kinds:
            raise _unusable(point.value, group, f'There is a kind "{kind.name}" already.')
        kinds[kind.name] = kind
    return kinds


def _unusable(place: str, group: str, cause: str) -> LoadlightError:
    return LoadlightError(
        f"The kind {place} in {group} cannot be used. {cause} Mend or uninstall its package."
    )
