"""Starting loads and chains at their times."""

from datetime import datetime, timedelta
from itertools import islice, takewhile

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from etlapp.automation import alerts, chains
from etlapp.loads.locking import exclusive
from etlapp.loads.models import ChainRun, LoadRequest, MissedTimes, Timetable
from etlapp.loads.models.requests import OPEN_STATES
from etlapp.loads.requests import lifecycle
from etlapp.modeling.models import Definition
from etlapp.prepared import prepared
from etlcore.definitions.cron import times_after
from etlcore.definitions.flow import RUNNABLE_KINDS
from etlcore.definitions.schedules import Schedule
from etlcore.errors import LoadlightError

USER = "schedule"  # Who starts its requests.
GRACE = timedelta(minutes=5)  # A start within this long of its time is on time.
MOST_COUNTED = 100_000
DOWNTIME = "Loadlight was not running."


def fire_due(now: datetime | None = None) -> None:
    """However many sweepers call it, each time is taken by one."""
    now = now or timezone.now()
    for definition in _changed():
        timetable_of(definition)
    for timetable in _due(now):
        _fire(timetable, now)


@prepared
def _changed() -> QuerySet[Definition]:
    unread = Q(active__isnull=False) & ~Q(timetable__version=F("active"))
    deleted = Q(active=None, timetable__version__isnull=False)
    return Definition.objects.filter(unread | deleted, kind__in=RUNNABLE_KINDS)


@prepared
def _due(now: datetime) -> QuerySet[Timetable]:
    return Timetable.objects.filter(next_at__lte=now).select_related("definition").order_by("next_at")


def timetable_of(definition: Definition) -> Timetable:
    """Brought up to date with the active version. A changed schedule counts from its activation."""
    if current := Timetable.objects.filter(definition=definition, version=F("definition__active")).first():
        return current
    with exclusive():
        version = Definition.objects.select_related("active").get(pk=definition.pk).active
        timetable, _ = Timetable.objects.get_or_create(definition=definition)
        content = version and version.content.get("schedule")
        schedule = Schedule.model_validate(content) if content else None
        if version is None or schedule is None:
            timetable.cron = timetable.time_zone = timetable.paused_by = ""
            timetable.next_at = timetable.paused_at = None
        elif schedule != timetable.schedule:
            timetable.cron, timetable.time_zone = schedule.cron, schedule.time_zone
            timetable.next_at = None if timetable.paused_at else _next(schedule, version.activated_at)
        timetable.version = version
        timetable.save()
    return timetable


def pause(definition: Definition, user: str) -> None:
    with exclusive():
        timetable = timetable_of(definition)
        if timetable.schedule and not timetable.paused_at:
            timetable.paused_by, timetable.paused_at, timetable.next_at = user, timezone.now(), None
            timetable.save()


def resume(definition: Definition) -> None:
    """The times of the pause are not made up for."""
    with exclusive():
        timetable = timetable_of(definition)
        if timetable.schedule and timetable.paused_at:
            timetable.paused_by, timetable.paused_at = "", None
            timetable.next_at = _next(timetable.schedule, timezone.now())
            timetable.save()


def _next(schedule: Schedule, moment: datetime) -> datetime | None:
    return next(times_after(schedule, moment), None)


def _fire(timetable: Timetable, now: datetime) -> None:
    schedule, first = timetable.schedule, timetable.next_at
    if schedule is None or first is None:
        return
    later = takewhile(lambda time: time <= now, times_after(schedule, first))
    due = [first, *islice(later, MOST_COUNTED - 1)]
    slept_through = due if now - due[-1] > GRACE else due[:-1]
    with exclusive():
        untaken = Timetable.objects.filter(pk=timetable.pk, next_at=first, version=F("definition__active"))
        if not untaken.update(next_at=_next(schedule, now)):
            return
        try:
            with transaction.atomic():
                started = _start(timetable.definition)
        except LoadlightError as error:
            _miss(timetable, due, f"{DOWNTIME} Then: {error}" if slept_through else str(error))
            return
        if slept_through:
            _miss(timetable, slept_through, f"{DOWNTIME} {started} catches up.", started)
        timetable.missed.filter(is_ongoing=True).update(is_ongoing=False)


def _start(definition: Definition) -> LoadRequest | ChainRun:
    if definition.kind == "chains":
        return chains.start_run(definition.name, USER)
    if last := definition.requests.filter(state__in=OPEN_STATES).order_by("pk").first():
        raise LoadlightError(f"{last} was still {last.light}, and a schedule never overlaps its load.")
    return lifecycle.start_request(definition.name, USER)


def _miss(
    timetable: Timetable, times: list[datetime], reason: str, started: LoadRequest | ChainRun | None = None
) -> None:
    """While the reason stays the same, the times are added up and there is no further alert."""
    if timetable.missed.filter(is_ongoing=True, reason=reason).update(
        last_at=times[-1], count=F("count") + len(times)
    ):
        return
    timetable.missed.filter(is_ongoing=True).update(is_ongoing=False)
    missed = MissedTimes.objects.create(
        timetable=timetable,
        first_at=times[0],
        last_at=times[-1],
        count=len(times),
        reason=reason,
        request=started if isinstance(started, LoadRequest) else None,
        run=started if isinstance(started, ChainRun) else None,
    )
    alerts.tell_of_missed(missed)
