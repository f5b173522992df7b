from typing import Literal

from etlcore.definitions.base import Names, Spec
from etlcore.definitions.fields import FieldSpec


class Store(Spec):
    type: Literal["standard", "append", "cube"]
    key: Names = ()
    activation: Literal["automatic", "manual"] = "automatic"
    valid_from: str = ""  # With valid_to, the inclusive dates of time-dependent master data.
    valid_to: str = ""
    fields: dict[str, FieldSpec]


class InfoSource(Spec):
    fields: dict[str, FieldSpec]
