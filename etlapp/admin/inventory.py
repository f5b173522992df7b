"""The data files that the database lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from etlapp.loads.models import (
    Contributions,
    DataPackage,
    LoadRequest,
    ReadContent,
    Restatement,
    Rewrite,
    StoreVersion,
)
from etlapp.loads.models.notes import has_note, note_column
from etlcore.stores.state import ChangeLog, Part, StoreState

_ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class Listed:
    owner: str
    file: dict[str, Any]  # At least path, rows, size and crc32.
    part: Part | None = None

    @property
    def paths(self) -> list[str]:
        return [self.file["path"], *([self.part.mask] if self.part and self.part.mask else [])]


def listed_files() -> Iterator[Listed]:
    """Requests come before stores: a file passes from the one to the other, and so is never missed."""
    packages = DataPackage.objects.filter(request__has_files=True)
    for request, number, *files, held in _rows(
        packages, "request", "number", "staged", "result", "rejects", "held_back"
    ):
        for file in filter(None, [*files, *((held["result"], held["rejects"]) if held else ())]):
            yield Listed(f"request {request}, package {number}", file)
    with_lookups = DataPackage.objects.filter(lookups__0__isnull=False)
    for request, number, files in _rows(with_lookups, "request", "number", "lookups"):
        yield from (Listed(f"request {request}, package {number}", file) for file in files)
    for request, files in _other_files():
        yield from (Listed(f"request {request}", file) for file in files)
    for store, state, changes in _rows(StoreVersion.objects.all(), "store__name", "state", "changes"):
        for part in (
            *StoreState.model_validate(state or {}).parts,
            *ChangeLog.model_validate(changes or {}).parts,
        ):
            yield Listed(f"store {store}", dict(part), part)


def _other_files() -> Iterator[tuple[Any, ...]]:
    """Each request's number with a list of files that belong to none of its packages."""
    with_files = LoadRequest.objects.filter(has_files=True)
    for deletions in ("snapshot_deletions", "replaced_rows"):
        yield from _rows(with_files.filter(**{f"{deletions}__isnull": False}), "id", deletions)
    cutting = with_files.filter(has_note(lambda notes: notes.to_cut))
    yield from _rows(cutting, "id", note_column(lambda notes: notes.to_cut))
    keeping_out = with_files.filter(has_note(lambda notes: notes.kept_out))
    yield from _rows(keeping_out, "id", note_column(lambda notes: notes.kept_out))
    yield from _rows(LoadRequest.objects.filter(key_files__isnull=False), "id", "key_files")
    for request, output in _rows(with_files.filter(output__isnull=False), "id", "output"):
        yield request, _files_of([output])
    for request, *outputs in _rows(Rewrite.objects.all(), "made_by", "outputs", "removed"):
        yield from ((request, _files_of(each or [])) for each in outputs)
    for column in ("files", "lookups"):
        yield from _rows(Contributions.objects.all(), "request", column)
    yield from _rows(ReadContent.objects.all(), "request", "hash_files")
    yield from _rows(Restatement.objects.filter(request__has_files=True), "request", "files")


def _files_of(outputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [file for each in outputs for file in (*each["files"], *_files_of(each.get("earlier", [])))]


def _rows(rows: QuerySet[Any], *fields: str) -> Iterator[tuple[Any, ...]]:
    """In pieces, since an open cursor would keep SQLite's writers waiting."""
    last = 0
    while piece := list(rows.filter(pk__gt=last).order_by("pk").values_list("pk", *fields)[:_ROWS_AT_ONCE]):
        yield from (row[1:] for row in piece)
        last = piece[-1][0]
