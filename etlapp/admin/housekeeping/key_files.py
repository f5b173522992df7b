"""Keeping the keys that requests wrote, once their results go. A later snapshot or init needs them."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

from django.db.models import Min, Q, QuerySet

from etlapp.loads.locking import exclusive
from etlapp.loads.models import Job, LoadRequest, State, StoreVersion
from etlapp.loads.models.requests import HAS_ARRIVED, OPEN_STATES
from etlapp.loads.steps.safeguards.files.late_files import file_starts
from etlapp.loads.steps.safeguards.keys.key_history import written_by
from etlapp.loads.steps.safeguards.moved.made_rows import keep_makers
from etlapp.loads.steps.safeguards.repeats.appended_states import table_by_row
from etlapp.loads.warehouse import storage
from etlcore.errors import LoadlightError
from etlcore.fields import Structure
from etlcore.publishing.keys.written import write_key_files
from etlcore.sources.files.scope import files_in


def at_rest(requests: QuerySet[LoadRequest]) -> QuerySet[LoadRequest]:
    """Without those whose files a publication may be reading."""
    return requests.exclude(target__in=Job.objects.filter(kind=Job.Kind.PUBLISH).values("request__target"))


def keep_keys(numbers: Sequence[int]) -> None:
    """Call it outside the lock, before the results of these requests go."""
    arrived = LoadRequest.objects.filter(HAS_ARRIVED, load__isnull=False, key_files__isnull=True)
    for request in arrived.filter(pk__in=numbers).select_related("target", "plan"):
        if (target := _keyed_target(request)) and (files := _key_files([request], target)) is not None:
            with exclusive():
                LoadRequest.objects.filter(pk=request.pk).update(key_files=files)


def merge_keys() -> None:
    """Requests that can no longer leave their target share their key files, which the latest holds."""
    LoadRequest.objects.filter(key_files__isnull=False).exclude(
        HAS_ARRIVED | Q(state__in=OPEN_STATES)
    ).update(key_files=None)
    kept = StoreVersion.objects.filter(state__isnull=False).order_by()
    oldest_version = dict(kept.values_list("store").annotate(Min("pk")))
    holders = LoadRequest.objects.filter(
        key_files__0__isnull=False, has_files=False, load__isnull=False
    ).order_by("pk")
    alike = defaultdict(list)
    for pk, load, plan, state, store, activation in holders.values_list(
        "pk", "load", "plan", "state", "target", "activation"
    ):
        if activation is None or activation <= oldest_version[store]:
            # A deleted request's keys would hide those that it has overwritten in a table.
            alike[load, plan, state == State.DELETED].append(pk)
    for numbers in (numbers for numbers in alike.values() if numbers[1:]):
        group = holders.filter(pk__in=numbers)
        requests = list(group)
        target = _keyed_target(requests[-1])
        if target and (files := _key_files(requests, target)) is not None:
            with exclusive():
                if at_rest(group).exists():
                    group.update(key_files=[])
                    LoadRequest.objects.filter(pk=numbers[-1]).update(key_files=files)


def _keyed_target(request: LoadRequest) -> Structure | None:
    flow, name = request.plan.flow, request.target.name
    target = flow.structure(name)
    return target if target.key and flow.target(name).is_keyed else table_by_row(request)


def _key_files(requests: Sequence[LoadRequest], target: Structure) -> list[dict[str, Any]] | None:
    """None if a file is lost, which must not stop housekeeping for good."""
    names, files = {name: name for name in target.key}, storage()
    history = [written for request in requests if (written := written_by(request, names))]
    paths = (file.path for each in history for file in (*each.rows, *each.deletions, *each.key_files))
    if not all((files.root / path).exists() for path in paths):
        return None
    stem = f"requests/{requests[-1].pk}/keys-{uuid4().hex[:8]}"
    keys = write_key_files(files, stem, target, history, _file_numbers(requests[-1]))
    with suppress(FileNotFoundError, LoadlightError):  # Nor must a lost package or a faulty plan.
        keys += keep_makers(requests, f"{stem}-makers")
    return keys


def _file_numbers(request: LoadRequest) -> dict[int, int]:
    """By their first positions. A file that changes later is compared with its own keys."""
    read = files_in(request.bounds)
    if len(read) > 1 and request.mode == "delta" and request.has_files:
        with suppress(FileNotFoundError, LoadlightError):
            return file_starts(request, {file: number for number, file in enumerate(read, 1)}, latest=True)
    return {}
