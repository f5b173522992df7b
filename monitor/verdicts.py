"""Whether the result of a verification still speaks for the present."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from etlapp.loads.models import BackgroundTask, Light, LoadRequest, State, StoreVersion
from etlapp.loads.models.requests import REPOST
from etlapp.modeling import catalog
from etlapp.modeling.models import Version
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.sources.files.records import matching_files
from etlcore.sources.files.spec import file_source


def changes_since(task: BackgroundTask) -> list[str]:
    """What has happened since the verification began, in sentences."""
    flow, load, began = catalog.active_flow(), task.subject, task.started_at
    if load not in flow.loads:
        return ["The load has been deleted or renamed."]
    return list(_changes(flow, load, began)) if began else []


def _changes(flow: Flow, load: str, began: datetime) -> Iterator[str]:
    target = flow.ends_of(load)[1]
    # A request into a destination makes no version of a store, nor does one that waits for activation.
    requests = LoadRequest.objects.filter(target__name=target)
    events = (
        StoreVersion.objects.filter(store__name=target, created_at__gt=began),
        requests.filter(state__in=Light.GREEN.states, ended_at__gt=began),
        requests.filter(state=State.DELETED, decisions__made_at__gt=began),
    )
    if any(each.exists() for each in events):
        yield f"Requests have been published to {target}, or deleted from it."
    activated = Version.objects.filter(activated_at__gt=began).values_list(
        "definition__kind", "definition__name"
    )
    pinned = _last_run(load)
    used = set(pinned.plan.versions.values_list("definition__kind", "definition__name")) if pinned else set()
    if changed := sorted({name for _, name in used.intersection(activated)}):
        yield f"The definition of {', '.join(changed)} has changed."


def unfetched(load: str) -> str:
    """What the source holds that the load has not read. A verification looks only at what it has read."""
    flow, last = catalog.active_flow(), _last_run(load)
    if load not in flow.loads or last is None:
        return ""
    name = flow.ends_of(load)[0]
    if name in flow.stores:
        later = StoreVersion.objects.filter(store__name=name, pk__gt=last.source_version, is_undone=False)
        has_news = later.exclude(new=0, changed=0, deleted=0).exists()
        return f"{name} has changes that this load has not fetched." if has_news else ""
    source = file_source(flow, name)
    if source and source.path:
        read_at = (last.extraction_started_at or last.started_at).timestamp()
        with suppress(OSError, LoadlightError):
            if any(file.stat().st_ctime > read_at for file in matching_files(source)):
                return f"A file of {name} is newer than request {last.pk}."
    return ""


def _last_run(load: str) -> LoadRequest | None:
    green = LoadRequest.objects.filter(load__name=load, state__in=Light.GREEN.states)
    return green.exclude(mode=REPOST).order_by("pk").last()
