"""A kind of source in one file: a journal with one change on each line, as JSON, numbered in order."""

import glob
import json
import re
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field

from etlcore.definitions.base import Names
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.kinds import Place
from etlcore.definitions.sources import Delta, Source
from etlcore.fields import DEFECT
from etlcore.messages import Message, MessageError, MessageKind
from etlcore.sources.kinds import SourceKind
from etlcore.sources.scope import Bounds, Scope

NO_JOURNAL = MessageKind("E", "JOURNAL", 1)


class JournalSource(Source):
    type: Literal["journal"]
    path: str = Field(title="Journal")
    skip: str = Field("", description="A regular expression for the lines that are no changes.")
    encoding: Literal["utf-8", "cp1252"] = "utf-8"
    batch: int = Field(1000, ge=1)
    column_names: dict[str, str] = {}
    key: Names = ()
    delta: Delta | None = None
    record_mode: str = ""
    fields: dict[str, FieldSpec]

    connection: ClassVar[str] = ""


class JournalReader:
    def __init__(self, source, extraction):
        self._source, self._extraction = source, extraction
        self._delta = None if extraction.update_mode == "full" else source.delta

    def scope(self, log):
        from etlcore.sources.generic_delta import delta_scope

        if not self._delta:
            return Scope(Bounds())
        return delta_scope(
            self._extraction, self._delta, max(map(self._number, self._changes()), default=None)
        )

    def read(self, bounds, log):
        import pyarrow as pa

        from etlcore.sources.generic_delta import Window

        changes = self._changes()
        if self._delta:
            window = Window.of(self._delta, bounds)
            changes = [
                each for each in changes if (window.after or 0) < self._number(each) <= (window.up_to or 0)
            ]
        for start in range(0, len(changes), self._source.batch):
            part = changes[start : start + self._source.batch]
            texts = {name: [str(self._value(each, name)) for each in part] for name in self._source.fields}
            yield pa.table(texts | {DEFECT: pa.nulls(len(part), pa.string())})

    def _changes(self):
        found = glob.glob(self._source.path)  # noqa: PTH207
        if len(found) != 1:
            raise MessageError(Message(NO_JOURNAL, f"{self._source.path} must match one journal."))
        self._extraction.check_file(Path(found[0]))
        lines, skip = Path(found[0]).read_text(self._source.encoding).splitlines(), self._source.skip
        return [json.loads(line) for line in lines if not (skip and re.match(skip, line))]

    def _value(self, change, field):
        return change.get(self._source.column_names.get(field, field.lower()), "")

    def _number(self, change):
        return self._value(change, self._delta.field)


def _check(source):
    try:
        re.compile(source.skip)
    except re.error as error:
        yield ("skip",), f"This is no regular expression: {error}."


KIND = SourceKind(
    spec=JournalSource,
    title="Journal of changes",
    noun="journal",
    summary=lambda source: ("Journal", Path(source.path).name),
    reader=JournalReader,
    check=_check,
    place=lambda source: Place(database=source.path),
    code_settings=("skip",),  # A regular expression can keep a worker busy for good.
    reads_files=False,
    reads_table=False,
    runs_extractor=False,
    applies_filter=False,
    deltas=("number",),
)
