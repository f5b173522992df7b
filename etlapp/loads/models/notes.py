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


class Rework(Stored):
    """Of a delta from a store that takes back kept contributions."""

    followed_to: int = 0  # It follows the looked-up stores up to this StoreVersion id.
    followed: list[str] = []  # Those that have changed.
    stores: list[str] = []  # Those of them whose changes concern a record.
    unfollowed: list[str] = []  # Those that a reworked record sees as it first saw them.
    passed_over: list[str] = []  # Those with changes that were not followed, as the target feeds them.
    is_by_key: bool = True  # Otherwise a change that may concern any record makes it rework them all.
    reworks_all: bool = False
    has_groups: bool = False  # It reworks whole groups of the semantic key.
    was_escalated: bool = False  # It reworks all, as its packages have shown that a routine relates records.
    runs_images: bool = False  # As its code may drop or recode them.
    has_exact_images: bool = False  # The rules make of them what was booked, so its results are all.
    recomputed_for: list[int] = []  # Other loads' requests that the recomputed contributions allow for.


class Rebuilt(Stored):
    """Of a rebuild whose load is no delta from a store."""

    reads_source: bool = False  # Otherwise it reads what the load's requests have staged.
    place: int = 0  # The request in whose place the rows from the source stand.
    requests: list[int] = []  # Those that stood when it began.


class Notes(Stored):
    """They share the column `bounds` with the reader's bounds, and go when the source is read anew."""

    # What fixing the bounds has said, so that a second attempt says it again.
    messages: list[list[Any]] = []  # Each has its type, id, number and text, and then its remedies.
    findings: list[Finding] = []
    # By "source" and "target", the database that a delta has found behind the connection's variable.
    addresses: dict[str, str] = {}
    # The entries that leave the stack, as it has read a later state of their records.
    cancelled: list[Entry] = []
    rework: Rework | None = None
    rebuilt: Rebuilt | None = None
    # The requests that a rebuild could not read anew, and did not have to, as their keys were overwritten.
    overwritten: list[int] = []
    # A snapshot has left what its load may have made of records outside its filter.
    keeps_others: bool = False
    # For an undo, the entries that the undone request had taken out of the stack.
    returned_entries: list[int] = []
    # Its results hold before or reverse images of its source, which take amounts back.
    has_reversals: bool = False
    # DataFiles of the undone or removed records that its safety interval has read again.
    kept_out: list[dict[str, Any]] = []
    # Until its extraction has ended, the files to cut anew. Only None reads the source.
    to_cut: list[StagedFile] | None = None

    # By name, the files of a full load or a snapshot, which choose none beforehand.
    read_files: dict[str, list[File]] = {}
    # Each workbook's sheets, read or not.
    workbooks: list[SeenWorkbook] = []
    # The folded columns of its files that no field has taken. None if it has seen no header.
    other_columns: list[str] | None = None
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
