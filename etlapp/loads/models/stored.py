"""JSON columns that hold a `Stored` model."""

from typing import TYPE_CHECKING, Any, Generic, TypeVar

from django.db import models
from django.db.models.fields.json import KeyTransform

from etlcore.destinations.receipts import Receipt
from etlcore.sources.scope import Bounds, Pointer
from etlcore.stored import Stored

S = TypeVar("S", bound=Stored)


class StoredField(models.JSONField, Generic[S]):
    """Its `base` declares only small keys, so fetching a row parses no list of files."""

    base: type[S]

    if TYPE_CHECKING:

        def __get__(self, instance: Any, owner: Any) -> S | None: ...  # type: ignore[override]

        def __set__(self, instance: Any, value: S | None) -> None: ...  # type: ignore[override]

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        content = super().from_db_value(value, expression, connection)
        return content if content is None or isinstance(expression, KeyTransform) else self.base.of(content)

    def get_prep_value(self, value: Any) -> Any:
        return super().get_prep_value(value.content() if isinstance(value, Stored) else value)

    def deconstruct(self) -> Any:
        """Migrations see plain JSON, so that they never depend on today's models."""
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.JSONField", arguments, options


class ReceiptField(StoredField[Receipt]):
    base = Receipt


class PointerField(StoredField[Pointer]):
    base = Pointer


class BoundsField(StoredField[Bounds]):
    base = Bounds
