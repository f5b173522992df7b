"""The base of the JSON that a request keeps: receipts, pointers, bounds and notes."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Self, cast

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    """A typed view of a JSON object in the database.

    A model declares the keys that its owner needs, and carries all others along. So the database can hand out
    a plain `Pointer`, and whoever knows more reads it as their own model:

        files = FilePointer.of(pointer).files
        pointer = pointer | TableMarks(empty=3)

    A key that was never given reads as its default, and is not written. What was read is written back as
    it was, whichever release stored it. Change a model only with `|`, `adding` and `without`, whose keys
    mypy checks.
    """

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    __slots__ = ("_content", "_views")  # Unlike private attributes, a copy does not inherit these.

    @classmethod
    def of(cls, stored: "Stored | dict[str, Any] | None") -> Self:
        """None reads as an object without keys. Asking the same model again parses nothing."""
        if isinstance(stored, cls):
            return stored
        if isinstance(stored, Stored):
            views = stored._kept("_views", dict)
            if cls not in views:
                views[cls] = cls.of(stored.content())
            return cast(Self, views[cls])
        view = cls.model_validate(stored or {})
        object.__setattr__(view, "_content", stored or {})
        return view

    @classmethod
    def key(cls, field: Callable[[Self], object]) -> str:
        """A key's name for a query, in a way that mypy checks: `Receipt.key(lambda each: each.place)`."""
        return str(field(cast(Self, SimpleNamespace(**{name: name for name in cls.model_fields}))))

    def content(self) -> dict[str, Any]:
        """The plain JSON. It is shared, so do not change it."""
        return self._kept("_content", lambda: self.model_dump(mode="json", exclude_unset=True))

    def __or__(self, other: "Stored") -> Self:
        """With the keys that the other was given, in place of its own."""
        return self.of(self.content() | other.content())

    def adding(self, other: "Stored") -> Self:
        """With the other's entries added to its lists and dicts. All that it has stays."""
        own = self.content()
        return self.of(own | {key: _joined(own.get(key), new) for key, new in other.content().items()})

    def without(self, *keys: str) -> Self:
        return self.of({key: value for key, value in self.content().items() if key not in keys})

    def __eq__(self, other: object) -> bool:
        """Views of the same JSON are equal."""
        return isinstance(other, Stored) and self.content() == other.content()

    def _kept(self, slot: str, make: Callable[[], dict[Any, Any]]) -> dict[Any, Any]:
        try:
            return cast(dict[Any, Any], object.__getattribute__(self, slot))
        except AttributeError:
            object.__setattr__(self, slot, made := make())
            return made


def _joined(own: Any, new: Any) -> Any:
    if isinstance(own, list):
        return own + new
    if isinstance(own, dict):
        return new | own
    return new if own is None else own
