"""The extractor checker: reads the first packages of a source as a load would, and keeps nothing."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.fields import LINE, RECORD, RECORDMODE, Structure
from etlcore.messages import Finding, Message, MessageError, MessageLog
from etlcore.staging.typing import cast_staged
from etlcore.transform.filters import FieldFilter

# What is kept for showing, of the sound rows and of the rejected ones each. All are counted.
SHOWN_ROWS = 1000
SHOWN_CELLS = 30_000
SHOWN_CHARACTERS = 1000

_STEP_ROWS = 10_000


@dataclass(frozen=True)
class Row:
    package: int
    record: int
    line: int | None
    mode: str
    values: list[str]  # A rejected row's are as they were read.
    faults: dict[str, str]  # Why it would be rejected, by field; "" stands for the whole row.


@dataclass
class Trial:
    flow: Flow
    source: str
    load: Load
    packages: int
    log: MessageLog = field(default_factory=MessageLog)
    rows: list[Row] = field(default_factory=list)
    selected: int = 0
    rejected: int = 0  # Among the selected.
    filtered: int = 0
    is_whole: bool = False  # The source had no more.
    seconds: float = 0

    def run(self, batches: Generator[pa.Table], report: Callable[[str], None]) -> None:
        """A failure of the source ends up in the log, beside the rows that came before it."""
        started = time.monotonic()
        try:
            with closing(batches):
                for staged in _steps(batches):
                    self._take(staged)
                    if not self._room:
                        break
                    report(f"{self.selected + self.filtered:,} records read")
                else:
                    self.is_whole = True
        except MessageError as error:
            self.log.add(replace(error.message, record=None))
        self.seconds = time.monotonic() - started

    @cached_property
    def _structure(self) -> Structure:
        return self.flow.structure(self.source)

    @property
    def _room(self) -> int:
        return self.packages * self.load.package_size - self.selected

    def _take(self, staged: pa.Table) -> None:
        errors = _EveryError(self.log)
        sound = cast_staged(staged, self._structure, errors)
        passed = self._passing(sound, staged)
        numbers = passed[RECORD].to_pylist()
        records = sorted([*numbers, *errors.by_record])[: self._room]
        read = records[-1] if len(records) == self._room else staged.num_rows
        self.filtered += read - len(records)
        most = min(SHOWN_ROWS, SHOWN_CELLS // len(self._structure.fields))
        typed = self._texts(passed.slice(0, max(0, most - self.selected + self.rejected)))
        misfits = sorted(errors.by_record)[: max(0, most - self.rejected)]
        as_read = self._texts(staged.take(pa.array([record - 1 for record in misfits], pa.int64())))
        shown = dict(zip(numbers, typed, strict=False)) | dict(zip(misfits, as_read, strict=True))
        modes = self._modes(staged)
        for record in records:
            faults = errors.by_record.get(record, [])
            package, number = (each + 1 for each in divmod(self.selected, self.load.package_size))
            self.selected += 1
            self.rejected += bool(faults)
            for fault in faults:
                text = f"Package {package}, record {number}: {fault.text}"
                self.log.add(replace(fault, text=text, record=number, line=_line(staged, record)))
            if record in shown:
                causes, mode = {fault.field: fault.text for fault in faults}, modes[record - 1].as_py()
                self.rows.append(Row(package, number, _line(staged, record), mode, shown[record], causes))

    def _passing(self, sound: pa.Table, staged: pa.Table) -> pa.Table:
        structure = self._structure
        modes = self._modes(staged).take(pc.subtract(sound[RECORD], 1))
        passed = pa.repeat(True, sound.num_rows)
        for name, lines in self.load.filter.items():
            own = FieldFilter(structure[name].type, lines).passes(sound[structure[name].name])
            if structure[name].name not in structure.key:  # A deletion may carry only its key.
                own = pc.or_(own, pc.equal(modes, "D"))
            passed = pc.and_(passed, own)
        return sound.filter(passed)

    def _modes(self, staged: pa.Table) -> pa.Array:
        own = self.flow.sources[self.source].record_mode
        name = self._structure[own].name if own else RECORDMODE
        return as_text(staged[name]) if name in staged.column_names else pa.repeat("", staged.num_rows)

    def _texts(self, rows: pa.Table) -> list[list[str]]:
        columns = (as_text(rows[name]).to_pylist() for name in self._structure.names)
        return [list(map(shortened, values)) for values in zip(*columns, strict=True)]


def shortened(value: str) -> str:
    """For showing. It has no NUL, which PostgreSQL would not keep."""
    return value[:SHOWN_CHARACTERS].replace("\0", "\N{SYMBOL FOR NULL}") + "…" * (
        len(value) > SHOWN_CHARACTERS
    )


class _EveryError(MessageLog):
    def __init__(self, whole: MessageLog) -> None:
        super().__init__()
        self._whole = whole
        self.by_record: dict[int, list[Message]] = {}

    def add(self, message: Message) -> None:
        self.by_record.setdefault(message.record or 0, []).append(message)

    def report(self, finding: Finding) -> None:
        """It belongs to no record."""
        self._whole.report(finding)


def _steps(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    for batch in batches:
        yield from (batch.slice(start, _STEP_ROWS) for start in range(0, batch.num_rows, _STEP_ROWS))


def _line(staged: pa.Table, record: int) -> int | None:
    return staged[LINE][record - 1].as_py() if LINE in staged.column_names else None
