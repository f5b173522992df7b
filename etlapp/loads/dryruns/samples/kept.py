"""A source's sample. It is the result of the last task that took one, and lasts as long as that."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from django.db.models import QuerySet

from etlapp.loads.jobs import background
from etlapp.loads.models import BackgroundTask
from etlapp.modeling.conflicts import fingerprint
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError


class TakeSample(background.Arguments):
    kind = "sample"

    source: str
    upload: str = ""
    earlier_upload: str = ""

    def draft_code(self, subject: str) -> Iterable[Flow]:
        return ()


class SampleResult(TypedDict):
    columns: dict[str, list[Any]]
    origin: str


def columns_in(sample: BackgroundTask) -> dict[str, list[Any]]:
    result: SampleResult = sample.result
    return result["columns"]


@dataclass(frozen=True)
class Sample:
    source: str
    taken: BackgroundTask | None  # The last that has records.
    latest: BackgroundTask | None  # Running or failed, unless it is the same.

    @property
    def is_being_taken(self) -> bool:
        return self.latest is not None and self.latest.is_open

    @property
    def error(self) -> str:
        return self.latest.error if self.latest else ""


def find_sample(flow: Flow, source: str) -> Sample:
    """A sample of another version of the source does not count."""
    own = TakeSample.tasks().filter(subject=_subject(flow, source))
    return Sample(source, own.filter(result__isnull=False).last(), own.defer("result").last())


def ensure_sample(flow: Flow, source: str, user: str) -> Sample:
    sample = find_sample(flow, source)
    return sample if sample.taken or sample.is_being_taken else take_sample(flow, source, user)


def take_sample(flow: Flow, source: str, user: str, upload: Path | None = None) -> Sample:
    if upload:
        require_file_source(flow, source)
    for task in _of_source(source).filter(ended_at=None):
        background.cancel(task, user)
    arguments = TakeSample(source=source, upload=str(upload or ""), earlier_upload=last_upload(source))
    background.start(arguments, user, _subject(flow, source))
    return find_sample(flow, source)


def last_upload(source: str) -> str:
    """The file that was last uploaded as its sample, for as long as housekeeping leaves it."""
    taken = _of_source(source).filter(result__isnull=False).order_by("-pk").only("arguments")
    uploads = (TakeSample.of(task).upload for task in taken[:20])
    return next((upload for upload in uploads if upload and Path(upload).exists()), "")


def require_file_source(flow: Flow, source: str) -> None:
    if not flow.reads_files(source):
        raise LoadlightError(f'The source "{source}" is no file, so no file can take its place.')


def _of_source(source: str) -> QuerySet[BackgroundTask]:
    return TakeSample.tasks().filter(subject__startswith=f"{source}/")


def _subject(flow: Flow, source: str) -> str:
    spec = flow.sources.get(source)
    types = [(field.name, str(field.type), field.column) for field in flow.structure(source)]
    return f"{source}/{fingerprint(json.dumps([spec and spec.content(), types]))}"
