from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from etlcore import fields as engine
from etlcore.definitions.base import Spec
from etlcore.definitions.kinds import OfAKind, Registry

if TYPE_CHECKING:
    from etlcore.sources.kinds import SourceKind

Interval = Annotated[int, Field(ge=0, le=10**18)]


class Delta(Spec):
    type: Literal["date", "timestamp", "number", "trigger"]
    field: str = ""
    # Days, seconds or a count. None is the safe default for each load's target.
    lower: Interval | None = None
    upper: Interval | None = None
    image: Literal["new_status", "additive"] = "new_status"
    clock: Literal["local", "utc"] | None = None  # By which a column without a time zone is filled.
    read_deleted: bool | None = None  # None holds a request whose log has deletions.


class Source(OfAKind):
    """What the specs of all kinds of sources share."""

    shared_settings = (*OfAKind.shared_settings, "delta", "record_mode")

    if TYPE_CHECKING:

        @property
        def delta(self) -> Delta | None: ...

        @property
        def record_mode(self) -> str: ...

    @staticmethod
    def kinds() -> "Registry[SourceKind[Any]]":
        from etlcore.sources.kinds import source_kinds  # The entries import this module.

        return source_kinds()

    @property
    def kind(self) -> "SourceKind[Any]":
        return self.kinds()[self.type]

    @property
    def extractor_code(self) -> str | None:
        """None unless its kind runs an extractor."""
        return vars(self)["extractor"] if self.kind.runs_extractor else None

    def as_read(self, field: engine.Field) -> engine.Field:
        """The field with what the source says about all of its fields."""
        return field
