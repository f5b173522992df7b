"""Which files a request has read. Stack entries tell only their file's name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.models.notes import Notes
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.context import Run, RunContext
from etlcore.fields import FILE
from etlcore.messages import MessageError
from etlcore.sources.files.choosing.known_files import File, look_at
from etlcore.sources.files.records import matching_files
from etlcore.sources.files.scope import files_in
from etlcore.sources.files.source_file import file_name, outer_name, printable
from etlcore.sources.files.spec import file_source
from etlcore.sources.scope import Bounds
from etlcore.transform.effect import effect_of


def noting_files(context: RunContext, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """A file is looked at while it is read, as reading fails if it changes meanwhile."""
    source = file_source(context.flow, context.source_name)
    is_needed = context.mode not in ("delta", REPOST) and context.settings.on_error != "fail"
    paths: dict[str, list[Path]] = defaultdict(list)
    if (
        is_needed
        and source
        and context.target_name
        and not effect_of(context.flow, context.load_name).accumulates
    ):
        for path in [Path(context.file)] if context.file else matching_files(source):
            paths[printable(path.name)].append(path)
    for rows in batches:
        name = outer_name(rows[FILE][0].as_py()) if paths and rows.num_rows else ""
        if namesakes := paths.pop(name, None):
            with suppress(MessageError):
                files = [look_at(path, {}) for path in namesakes]
                with context.noting() as progress:
                    progress.bounds = Bounds.of(progress.bounds).adding(Notes(read_files={name: files}))
        yield rows


class ReadFiles:
    def __init__(self, run: Run) -> None:
        self._is_chosen = bool(run.file)
        self.by_name: dict[str, list[File]] = {}
        noted = (file for files in run.notes.read_files.values() for file in files)
        for file in (*files_in(run.bounds), *noted):
            self.by_name.setdefault(file_name(file.path), []).append(file)

    def content(self, name: str) -> str:
        """Empty if it is not known, or not which of several namesakes is meant."""
        files = self.by_name.get(outer := outer_name(name), [])
        return files[0].sha256 + name.removeprefix(outer) if len(files) == 1 else ""

    def covers(self, earlier: "ReadFiles", name: str) -> bool:
        """Whether it has read that file too. One that was uploaded or chosen goes by its name."""
        name = outer_name(name)
        own, theirs = ({file.path for file in each.by_name.get(name, ())} for each in (self, earlier))
        return bool(own) and (theirs <= own or ((self._is_chosen or earlier._is_chosen) and len(theirs) == 1))


def earlier_readings(run: Run) -> Iterator[LoadRequest]:
    """The green requests of its route that have read the source, the latest first."""
    green = Route.of(run).requests().filter(state__in=Light.GREEN.states, pk__lt=run.number)
    readings, before = green.exclude(mode=REPOST).filter(is_without_data=False).reverse(), run.number
    while some := list(readings.filter(pk__lt=before)[:100]):
        yield from some
        before = some[-1].pk
