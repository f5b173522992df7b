"""Where a dry run's records come from. A file source may have no file yet, or none any more."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa

from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.staged import staged_rows
from etlcore.definitions.flow import Flow
from etlcore.dryruns.simulation.samples import as_staged_text
from etlcore.errors import LoadlightError
from etlcore.sources.files.records import matching_files
from etlcore.sources.files.spec import file_source


@dataclass(frozen=True)
class Origin:
    file: str = ""  # Read in place of the source's path.
    earlier: LoadRequest | None = None  # What it staged is read in place of the source.
    is_substitute: bool = False  # No request would read these records.

    @classmethod
    def or_substitute(cls, flow: Flow, source: str, file: str, upload: str) -> Self:
        """A file source whose path leads to no file takes the last upload, or what a request last staged."""
        spec = file_source(flow, source)
        if file or spec is None or matching_files(spec):
            return cls(file)
        staged = LoadRequest.objects.filter(source_name=source, has_files=True, read__gt=0)
        earlier = staged.exclude(mode=REPOST).order_by("pk").last()
        if upload and not (earlier and earlier.started_at.timestamp() > Path(upload).stat().st_mtime):
            return cls(upload, is_substitute=True)
        if earlier:
            return cls(earlier=earlier, is_substitute=True)
        lack = f"no file is at {spec.path}" if spec.path else "it names no file"
        raise LoadlightError(f"{source} has nothing to read yet: {lack}. Upload one.")

    def staged(self, context: RunContext) -> Iterator[pa.Table] | None:
        if self.earlier is None:
            return None
        structure = context.flow.structure(context.source_name)
        return (as_staged_text(rows, structure) for rows in staged_rows(self.earlier))

    def in_words(self, context: RunContext) -> str:
        if self.earlier:
            return f"what request {self.earlier.pk} read"
        name = Path(self.file).name if self.file else context.source_name
        return f"the next delta of {name}" if context.pointer_before else name
