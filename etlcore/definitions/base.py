from typing import Annotated, Any, ClassVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    # The key that a bare text stands for, as `char(4)` does for `{type: char(4)}`.
    shorthand: ClassVar[str | None] = None

    def content(self) -> Any:
        """The plain form that is stored and exported."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        return {cls.shorthand: value} if cls.shorthand and isinstance(value, str) else value

    @model_serializer(mode="wrap")
    def _use_shorthand(self, handler: SerializerFunctionWrapHandler) -> Any:
        content = handler(self)
        return content[self.shorthand] if list(content) == [self.shorthand] else content


def separator_of(delimiter: str) -> str:
    """The character that the setting of a source or a destination names."""
    return "\t" if delimiter.lower() in ("tab", "\\t") else delimiter


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
