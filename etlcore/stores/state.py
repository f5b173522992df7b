"""What the database keeps of a store: plain values that list files. Importing this is quick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import SerializerFunctionWrapHandler, field_serializer, field_validator

from etlcore.definitions.base import Spec
from etlcore.definitions.transformations import Aggregation


class TableFile(Spec):
    path: str
    rows: int
    size: int
    crc32: int
    fields: dict[str, str]  # Names and types when it was written. The store may have grown since.
    # The lowest and highest value of a field, as text. A field that is not listed may hold any value.
    ranges: dict[str, tuple[str, str]] = {}
    # Bytes in memory, of all rows and of the widest. 0 where they were not recorded.
    unpacked: int = 0
    widest_row: int = 0


class ResultFile(TableFile):
    """The rows that one package made."""

    modes: tuple[str, ...] = ()
    writes: tuple[int, ...] = ()  # The values of its WRITES column, if it has one.
    positions: tuple[int, int] = (0, 0)  # The first and the last.
    numbers_with_nulls: tuple[str, ...] = ()


class Part(TableFile):
    """One file of an active table or a change log."""

    mode: str | None = None  # The record mode of all its rows. None if each row has its own.
    mask: str = ""  # The file that says which of its rows are superseded.
    hidden: int = 0  # How many rows are superseded, or belong to a deleted request.
    requests: dict[int, int] = {}  # In an append store or a cube: the rows of each request, in order.
    is_shared: bool = False  # Was merged from several requests, so that each row names its own.

    @property
    def visible(self) -> int:
        return self.rows - self.hidden


class _Parts(Spec):
    parts: tuple[Part, ...] = ()

    @property
    def rows(self) -> int:
        """Of a cube, the rows before those of different requests are added up."""
        return sum(part.visible for part in self.parts)

    def paths(self) -> set[str]:
        """The files that must exist for as long as this value is kept."""
        return {path for part in self.parts for path in (part.path, part.mask) if path}

    @field_serializer("parts", mode="wrap")
    def _omit_repeated_fields(self, parts: tuple[Part, ...], handler: SerializerFunctionWrapHandler) -> Any:
        contents = handler(parts)
        for before, part, content in zip(parts, parts[1:], contents[1:], strict=False):
            if part.fields == before.fields:
                del content["fields"]
        return contents

    @field_validator("parts", mode="before")
    @classmethod
    def _restore_repeated_fields(cls, parts: Any) -> Any:
        restored, fields = [], None
        for part in parts:
            if isinstance(part, dict):
                fields = part.get("fields", fields)
                part = part | {"fields": fields}
            restored.append(part)
        return restored


class StoreState(_Parts):
    """One version of an active table. Restoring an earlier value rolls the store back."""


class ChangeLog(_Parts):
    """What one activation changed, in order."""


class Activated(Spec):
    state: StoreState
    changes: ChangeLog = ChangeLog()
    new: int = 0
    changed: int = 0
    deleted: int = 0
    is_edit: bool = False


@dataclass(frozen=True)
class Edit:
    """What a repair or a snapshot does to the rows that an append store or a cube has already."""

    dropped: Sequence[int] = ()  # The requests whose rows leave.
    earlier: Sequence["Output"] = ()  # What takes the place of some of them.
    removed: Sequence[TableFile] = ()  # Rows that leave, whichever request has brought them.


@dataclass(frozen=True)
class Output:
    """What one request brings. A row changes only the fields that its entry of `writes` names."""

    request: int
    files: Sequence[ResultFile]
    writes: Sequence[Mapping[str, Aggregation]]
    has_unique_keys: bool = False  # Known to have no key twice, before images apart.
    edit: Edit | None = None  # It comes before the rows.

    def content(self) -> dict[str, Any]:
        files, writes = [file.content() for file in self.files], list(map(dict, self.writes))
        content: dict[str, Any] = {"request": self.request, "files": files, "writes": writes}
        if edit := self.edit:
            earlier, removed = ([each.content() for each in own] for own in (edit.earlier, edit.removed))
            content |= {"dropped": list(edit.dropped), "earlier": earlier, "removed": removed}
        return content

    @classmethod
    def parse(cls, content: Mapping[str, Any]) -> "Output":
        edit = None
        if "dropped" in content:
            removed = list(map(TableFile.model_validate, content["removed"]))
            edit = Edit(content["dropped"], list(map(cls.parse, content["earlier"])), removed)
        files = list(map(ResultFile.model_validate, content["files"]))
        return cls(content["request"], files, content["writes"], edit=edit)


Listing = TypeVar("Listing", StoreState, ChangeLog)


def without_request(listing: Listing, *requests: int) -> Listing:
    """The state or change log of an append store or a cube, as if those requests had never come."""
    gone = set(requests)
    parts = [_without(part, gone) for part in listing.parts]
    return type(listing)(parts=tuple(part for part in parts if part.visible))


def _without(part: Part, gone: set[int]) -> Part:
    others = {number: rows for number, rows in part.requests.items() if number not in gone}
    hidden = sum(part.requests.values()) - sum(others.values())
    return part.model_copy(update={"requests": others, "hidden": part.hidden + hidden}) if hidden else part
