from typing import Annotated, Literal

from pydantic import Field, field_serializer

from etlcore.definitions.base import Names, Spec
from etlcore.definitions.schedules import Schedule


class Selection(Spec):
    sign: Literal["I", "E"] = "I"
    option: Literal["EQ", "NE", "GT", "GE", "LT", "LE", "BT", "NB", "CP", "NP"] = "EQ"
    low: str = ""
    high: str = ""


class Load(Spec):
    transformation: Annotated[Names, Field(min_length=1, max_length=2)]
    mode: Literal["full", "delta", "snapshot"] = "full"
    package_size: Annotated[int, Field(ge=1, le=5_000_000)] = 50_000
    semantic_key: Names = ()
    on_error: Literal["fail", "review", "continue"] = "fail"
    max_errors: Annotated[int, Field(ge=0)] = 1000
    duplicates: Literal["hold", "last"] = "hold"
    repeats: Literal["hold", "recurring", "allow"] = "hold"
    file_order: Literal["name", "arrival"] = "name"
    dropped_keys: Literal["hold", "remove", "keep"] = "hold"
    lookups: Literal["follow", "as_loaded"] | None = None  # While it is None, a restatement is held.
    filter: dict[str, tuple[Selection, ...]] = {}
    request_by_request: bool = False
    max_deleted_percent: Annotated[int, Field(ge=0, le=100)] = 50
    routine_seconds: Annotated[int, Field(ge=1, le=86_400)] = 120
    routine_memory_mb: Annotated[int, Field(ge=256, le=1_000_000)] = 2048
    schedule: Schedule | None = None

    @field_serializer("transformation")
    def _one_name_stands_alone(self, names: tuple[str, ...]) -> str | list[str]:
        return names[0] if len(names) == 1 else list(names)
