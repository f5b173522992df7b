"""Proposes a file's source, and tries it on the file so that no load trips over what the file leaves open."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.fields import LINE, MAX_FIELDS, NOTATION
from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.remedies import Setting
from etlcore.sources.files.formats.likely_header import has_figure
from etlcore.sources.files.proposing.edits import FieldEdits
from etlcore.sources.files.proposing.keys import suggested_key
from etlcore.sources.files.proposing.own_notations import own_notations
from etlcore.sources.files.proposing.preview import Preview, preview
from etlcore.sources.files.proposing.trial import TrialRead, read_on_trial
from etlcore.sources.files.source_file import file_name
from etlcore.sources.files.spec import FileSource
from etlcore.staging.notation.canonical import Notation

EXAMINED_CELLS = 5_000_000

HEADER_LIKE_A_RECORD = MessageKind("E", "FILE", 112)  # Only a proposal says it, never a request.


@dataclass(frozen=True)
class Proposal:
    proposed: dict[str, FieldSpec]  # Before a person's edits.
    source: FileSource  # With those, and without the settings that its fields make needless.
    seen: Preview
    trial: TrialRead
    records: pa.Table | None  # The sound ones of those that were examined.

    @property
    def suggested_key(self) -> tuple[str, ...]:
        return () if self.records is None else suggested_key(self.trial.structure, self.records)


def check_count(fields: int) -> None:
    if fields > MAX_FIELDS:
        raise LoadlightError(f"There are {fields:,} columns, and a source has up to {MAX_FIELDS:,}.")


def propose_file(
    source: FileSource,
    path: Path,
    edits: FieldEdits | None = None,
    boundaries: Sequence[int] | None = None,
    around: Flow | None = None,
    key: Sequence[str] = (),
    report: Callable[[str], None] = lambda progress: None,
) -> Proposal:
    """`around` has the InfoObjects that the edits may name. Raises MessageError if no columns are found."""
    name, edits = file_name(str(path)), edits or FieldEdits()
    seen = preview(source, path, MessageLog(), EXAMINED_CELLS, boundaries, name)
    check_count(len(seen.columns))

    def read(tried: FileSource, rows: int, to_the_end: bool) -> TrialRead:
        structure = Flow(infoobjects=(around or Flow()).infoobjects, sources={name: tried}).structure(name)
        # A load knows its target's key too, and takes no row that fills it for a total.
        structure = replace(structure, key=tuple(each for each in key if each in tried.fields))
        return read_on_trial(tried, structure, path, rows, to_the_end, report)

    examined = max(seen.rows.num_rows, 1)
    tolerant = source.model_copy(update={"fields": edits.applied(seen.fields)})
    trial = read(tolerant, examined, seen.is_whole)
    proposed = _for_the_records(seen, trial)
    typed = source.model_copy(update={"fields": edits.applied(proposed)})
    if typed != tolerant or not seen.is_whole:
        trial = read(typed, examined, True)
    # Next month's file may name its sheet otherwise, and have another number of titles.
    for setting in ("sheet", "header_row"):
        freed = typed.model_copy(update={setting: FileSource.model_fields[setting].default})
        if freed != typed and _are_alike(read(freed, 1, False), trial):
            typed = freed
    _doubt_header(seen, trial)
    records = trial.records()
    for message in list(own_notations(trial.structure, trial.log)):
        trial.log.add(message)
    return Proposal(proposed, typed, seen, trial, records)


def _for_the_records(seen: Preview, trial: TrialRead) -> dict[str, FieldSpec]:
    """The fields once more, without the rows that the trial has left out."""
    if trial.stop or trial.first is None or not trial.first.num_rows:
        return seen.fields
    rows = seen.rows.filter(pc.is_in(seen.rows[LINE], trial.first[LINE].combine_chunks()))
    return seen.fields_for(rows, Notation.parse(trial.first[NOTATION][-1].as_py()))


def _are_alike(start: TrialRead, whole: TrialRead) -> bool:
    if start.stop or start.first is None or whole.first is None:
        return False
    warnings = {kind for kind in start.log.counts if kind.type != "I"}
    return start.first.to_pylist() == whole.first[:1].to_pylist() and warnings <= whole.log.counts.keys()


def _doubt_header(seen: Preview, trial: TrialRead) -> None:
    headers = [each.column for each in seen.columns if not each.column.startswith("#")]
    if seen.source.header and not seen.source.header_row and seen.body_line and has_figure(headers):
        path = ("sources", trial.structure.name)
        remedies = (
            Setting("The file has no header", (*path, "header"), False),
            Setting("That is the header", (*path, "header_row"), seen.body_line - 1),
        )
        text = f"The header has figures, as a record would: {', '.join(headers[:6])}."
        trial.stop = Message(HEADER_LIKE_A_RECORD, text, remedies=remedies)
