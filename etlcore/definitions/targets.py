from typing import TYPE_CHECKING, Any, ClassVar, Literal

from etlcore.definitions.base import Names, Spec
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.kinds import OfAKind, Registry

if TYPE_CHECKING:
    from etlcore.destinations.kinds import DestinationKind


class Store(Spec):
    type: Literal["standard", "append", "cube"]
    key: Names = ()
    activation: Literal["automatic", "manual"] = "automatic"
    valid_from: str = ""  # With valid_to, the inclusive dates of time-dependent master data.
    valid_to: str = ""
    fields: dict[str, FieldSpec]

    @property
    def is_keyed(self) -> bool:
        """Whether a record changes or deletes the row that has its key."""
        return self.type == "standard"


class InfoSource(Spec):
    fields: dict[str, FieldSpec]

    key: ClassVar[tuple[str, ...]] = ()


class Destination(OfAKind):
    """What the specs of all kinds of destinations share."""

    shared_settings = (*OfAKind.shared_settings, "record_mode_column", "request_column", "dropped_by_reader")

    if TYPE_CHECKING:

        @property
        def record_mode_column(self) -> str: ...

        @property
        def request_column(self) -> str: ...

        @property
        def dropped_by_reader(self) -> bool: ...

    @staticmethod
    def kinds() -> "Registry[DestinationKind[Any]]":
        from etlcore.destinations.kinds import destination_kinds  # The entries import this module.

        return destination_kinds()

    @property
    def kind(self) -> "DestinationKind[Any]":
        return self.kinds()[self.type]

    @property
    def is_keyed(self) -> bool:
        """Whether a record changes or deletes the row that has its key."""
        return bool(self.key)
