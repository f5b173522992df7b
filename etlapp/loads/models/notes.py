"""What steps and safeguards note about a request, for its later steps and for later requests."""

from collections.abc import Callable
from typing import Any

from django.db.models import Q

from etlcore.habits import Habits
from etlcore.messages import Finding, SeenWorkbook
from etlcore.sources.files.choosing.known_files import File
from etlcore.stored import Stored

Entry = tuple[int | None, int]  # Of the error stack: its load's id and its sequence.
CodeSamples = list[tuple[str, list[str]]]  # A field with some of its codes, in the first and the last file.


class StagedFile(Stored):
    """A package's DataFile."""

    path: str


class Notes(Stored):
    """They share the column `bounds` with the reader's bounds, and go when the source is read anew."""

    # What fixing the bounds has said, so that a second attempt says it again.
    messages: list[list[Any]] = []  # Each has its type, id, number and text, and then its remedies.
    findings: list[Finding] = []
    # By "source" and "target", the database that a delta has found behind the connection's variable.
    addresses: dict[str, str] = {}
    # The entries whose images it reverses, and those that thereby leave the stack.
    reversed: list[Entry] = []
    cancelled: list[Entry] = []
    # Until its extraction has ended, the files to cut anew. Only None reads the source.
    to_cut: list[StagedFile] | None = None

    # By name, the files of a full load or a snapshot, which choose none beforehand.
    read_files: dict[str, list[File]] = {}
    # Each workbook's sheets, read or not.
    workbooks: list[SeenWorkbook] = []
    # How its files were written.
    habits: Habits | None = None
    # The numbers of the reposted or discarded entries whose records it has read again.
    settled_entries: list[int] = []

    # By the target's field.
    written_codes: CodeSamples = []
    # By the source's field, where rules make something else of the code. None if it has not looked.
    codes: CodeSamples | None = None

    # In an append store, the rows at which its second and later files start. None if that is not known.
    file_rows: list[int] | None = None
    # In an append store, the runs that tell where its reposted rows were first read.
    first_read: list[list[int]] = []
    # The same with the latest possible places, if those differ.
    first_read_at_latest: list[list[int]] = []


def has_note(note: Callable[[Notes], object]) -> Q:
    return Q(bounds__has_key=Notes.key(note))


def note_column(note: Callable[[Notes], object]) -> str:
    """For `values_list`, which then fetches only this note, as plain JSON."""
    return f"bounds__{Notes.key(note)}"
