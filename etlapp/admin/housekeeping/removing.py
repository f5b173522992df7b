"""Removing what the retention has let go of, and the files that nothing lists."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from etlapp.admin.housekeeping import expiry
from etlapp.admin.housekeeping.key_files import merge_keys
from etlapp.admin.inventory import listed_files
from etlapp.loads.files_lock import files_standing_still
from etlapp.loads.jobs import background
from etlapp.loads.locking import exclusive
from etlapp.loads.models import BackgroundTask, Job, LoadRequest, Retention
from etlapp.loads.requests.pointers import abandoned_triggers
from etlapp.modeling.models import Definition, ReplacedDraft, Version
from etlcore.definitions.flow import Flow

INTERVAL = timedelta(days=1)
# An unlisted file may belong to a commit that is still to come.
ORPHAN_AGE = timedelta(days=1)


class Housekeeping(background.Arguments):
    kind = "housekeeping"

    def draft_code(self, subject: str) -> Iterable[Flow]:
        return ()


@dataclass(frozen=True)
class Removed:
    packages_of_requests: int
    store_versions: int
    messages: int
    files: int
    size: int


def keep_house(now: datetime | None = None) -> Removed:
    now, retention = now or timezone.now(), Retention.get()
    with files_standing_still():
        requests = expiry.expire_packages(retention, now)
        versions = expiry.expire_versions(retention, now)
        merge_keys()
        messages = expiry.expire_messages(retention, now)
        sizes = [_remove(path) for path in _orphans(now)]
    abandoned_triggers.remove_abandoned()
    return Removed(requests, versions, messages, len(sizes), sum(sizes))


def start_if_due() -> None:
    def is_due() -> bool:
        last = Retention.get().last_run_at
        return last is None or last < timezone.now() - INTERVAL

    if is_due():
        with exclusive():
            if is_due():
                start("Loadlight")


def start(user: str) -> BackgroundTask:
    Retention.objects.update_or_create(pk=1, defaults={"last_run_at": timezone.now()})
    return background.start(Housekeeping(), user)


def run_housekeeping(run: background.RunningTask, _: Housekeeping) -> dict[str, int]:
    return asdict(keep_house())


def _orphans(now: datetime) -> Iterator[Path]:
    older_than = now - ORPHAN_AGE
    # Read before the listing: a job that ends in between has listed its files by then.
    busy = {settings.DATA_ROOT / "requests" / str(pk) for pk in Job.objects.values_list("request", flat=True)}
    listed = {settings.DATA_ROOT / path for found in listed_files() for path in found.paths}
    for path in _files_before(settings.DATA_ROOT, older_than):
        if path not in listed and busy.isdisjoint(path.parents):
            yield path
    named = "\n".join(_texts_that_name_uploads(now))
    for path in _files_before(settings.HOME / "uploads", older_than):
        if path.parent.name not in named:
            yield path


def _files_before(folder: Path, moment: datetime) -> Iterator[Path]:
    for path in list(folder.rglob("*")):
        with suppress(FileNotFoundError):
            if path.is_file() and path.stat().st_mtime < moment.timestamp():
                yield path


def _texts_that_name_uploads(now: datetime) -> Iterator[str]:
    # A request that found the disk full has lost its packages early, and its restart reads the upload again.
    is_recent = Q(ended_at__gte=now - timedelta(Retention.get().package_days))
    restartable = LoadRequest.objects.filter(Q(has_files=True) | is_recent)
    yield from restartable.exclude(file="").values_list("file", flat=True)
    for kept in (Version.objects, ReplacedDraft.objects):
        yield from map(str, kept.filter(definition__kind="sources").values_list("content", flat=True))
    yield from map(str, Definition.objects.filter(kind="sources").values_list("draft", flat=True))


def _remove(path: Path) -> int:
    size = path.stat().st_size
    path.unlink()
    # A request's own folder stays, as a restart may be about to write into it.
    if path.parent.parent.name != "requests":
        with suppress(OSError):
            path.parent.rmdir()
    return size
