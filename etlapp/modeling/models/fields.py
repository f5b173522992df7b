import json
from typing import TYPE_CHECKING, Any

from django.db import models

if TYPE_CHECKING:
    _Field = models.JSONField[Any, Any]
else:
    _Field = models.Field


class OrderedJSONField(_Field):
    """JSON kept as text. PostgreSQL's jsonb sorts keys, and the order of fields and rules has a meaning."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else json.dumps(value)
