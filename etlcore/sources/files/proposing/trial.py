"""Reads a file as a load would, to show what becomes of its rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.fields import LINE, RECORD, Structure
from etlcore.messages import Message, MessageError, MessageLog
from etlcore.sources.files.records import read_source
from etlcore.sources.files.source_file import LeftOut
from etlcore.sources.files.spec import FileSource
from etlcore.staging.typing import cast_staged

LAST_ROWS = 5


@dataclass
class TrialRead:
    structure: Structure
    log: MessageLog = field(default_factory=MessageLog)
    left_out: list[LeftOut] = field(default_factory=list)
    first: pa.Table | None = None  # The rows that are examined, as staged.
    last: pa.Table | None = None
    count: int = 0
    stop: Message | None = None  # The error that would end a request.

    def records(self) -> pa.Table | None:
        """The sound ones of the first rows, typed and with LINE. The others get their errors in the log."""
        if self.first is None or not self.first.num_rows:
            return None
        typed = cast_staged(self.first, self.structure, self.log)
        return typed.append_column(LINE, self.first[LINE].take(pc.subtract(typed[RECORD], 1)))


def read_on_trial(
    source: FileSource,
    structure: Structure,
    path: Path,
    examined: int,
    to_the_end: bool = True,
    report: Callable[[str], None] = lambda progress: None,
) -> TrialRead:
    """It keeps `examined` rows and the last few, so its memory does not grow with the file."""
    trial, kept = TrialRead(structure), []
    try:
        for table in read_source(source, structure, trial.log, [path], left_out=trial.left_out):
            if trial.count < examined:
                kept.append(table.slice(0, examined - trial.count))
            elif not to_the_end:
                break
            trial.count += table.num_rows
            end = table if trial.last is None else pa.concat_tables([trial.last, table])
            trial.last = end.slice(max(0, end.num_rows - LAST_ROWS))
            report(f"{trial.count:,} rows read")
    except MessageError as error:
        trial.stop = error.message
    trial.first = pa.concat_tables(kept) if kept else None
    return trial
