"""Which loads are out of date. Pages ask every few seconds, so each answer is kept while it holds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from typing import Any

from django.db import OperationalError, transaction
from django.db.models import Count, Max, OuterRef, Subquery
from django.utils import timezone

from etlapp.loads.models import (
    Contributions,
    KeptHistory,
    Light,
    LoadRequest,
    LoadStatus,
    State,
    StoreVersion,
)
from etlapp.loads.outdated.active import Active, ActiveLoad
from etlapp.loads.outdated.answers import Answers
from etlapp.loads.outdated.editions import Edition
from etlapp.loads.outdated.lookups import UnreadableError, of_lookups, watched_stores
from etlapp.loads.outdated.reasons import Inquiry, Reason
from etlapp.modeling.models import Definition

REASONS_NAMED = 5
_NOT_GREEN = [state for state in State if state.light != Light.GREEN]


@dataclass(frozen=True)
class OutOfDate:
    load: str
    target: str
    reasons: list[Reason]
    since: datetime
    version_ids: tuple[int, ...]

    @property
    def sentences(self) -> list[str]:
        return [f"{reason.text}." for reason in self.reasons]

    @property
    def summary(self) -> str:
        return summary_of(self.reasons)

    @property
    def token(self) -> str:
        """Differs once a person would be asked to keep something else."""
        return sha256(ascii((self.reasons, self.version_ids)).encode()).hexdigest()[:16]

    def content(self) -> dict[str, Any]:
        return {
            "load": self.load,
            "target": self.target,
            "reasons": self.sentences,
            "since": self.since.isoformat(),
        }


def summary_of(reasons: Sequence[Reason]) -> str:
    more = len(reasons) - REASONS_NAMED
    named = " ".join(f"{reason.text}." for reason in reasons[:REASONS_NAMED])
    return f"{named} There {'are' if more > 1 else 'is'} {more:,} more." if more > 0 else named


def out_of_date(names: Iterable[str] | None = None, active: Active | None = None) -> dict[str, OutOfDate]:
    """By name: those of these active loads, or of all. Call it outside the locks, as it may read data."""
    active = active or Active()
    loads = [active.load(name) for name in (active.load_names if names is None else names)]
    found = {}
    for load, status in _statuses(active, loads) if loads else ():
        if status.reasons and status.since:
            reasons = [Reason(*each) for each in status.reasons]
            found[load.name] = OutOfDate(load.name, load.target, reasons, status.since, load.version_ids)
    return found


def report_of(marks: Iterable[OutOfDate]) -> dict[str, Any]:
    """What the command and the API give."""
    return {"out_of_date": [each.content() for each in marks]}


def known_answers(load: ActiveLoad) -> dict[str, Any]:
    known = LoadStatus.objects.filter(load=load.definition).values_list("answers", flat=True).first() or {}
    return known if known.get("release") == _release() else {}


def _statuses(active: Active, loads: list[ActiveLoad]) -> list[tuple[ActiveLoad, LoadStatus]]:
    # Both come before any look at requests and stores, so a change meanwhile makes the next call look again.
    as_of, stamps = StoreVersion.present_id(), _stamps(loads)
    known = {each.pk: each for each in LoadStatus.objects.defer("answers")}
    newest = _newest_versions({name for each in known.values() for name in each.watched})
    found, renewed = [], []
    for load in (load for load in loads if load.definition.pk in stamps):
        status, stamp = known.get(load.definition.pk), stamps[load.definition.pk]
        holds = status and all(newest.get(name, 0) <= status.stores_as_of for name in status.watched)
        if not (status and holds and status.stamp == stamp):
            renewed.append(status := _work_out(active, load, stamp, as_of, status))
        found.append((load, status))
    _save(renewed)
    return found


def _stamps(loads: list[ActiveLoad]) -> dict[int, str]:
    """By the id of each load that has run. It reads no green request but the last."""
    last = LoadRequest.objects.filter(load=OuterRef("pk")).order_by("-pk").values("marker")[:1]
    markers = dict(Definition.objects.filter(kind="loads").values_list("pk", Subquery(last)))
    others = LoadRequest.objects.filter(
        load__in=Definition.objects.filter(kind="loads"), state__in=_NOT_GREEN
    )
    events = defaultdict(list)
    for number, rows in enumerate(
        (
            others.values_list("load", "state").annotate(Count("pk"), Max("pk")),
            KeptHistory.objects.values_list("load").annotate(Max("pk")),
            Contributions.objects.filter(differing_keys__gt=0).values_list(
                "request__load", "pk", "differing_keys"
            ),
        )
    ):
        for load, *event in rows:
            events[load].append(str([number, *event]))
    return {
        pk: sha256(
            ascii((_release(), load.version_ids, markers[pk], sorted(events[pk]))).encode()
        ).hexdigest()
        for load in loads
        if markers.get(pk := load.definition.pk)
    }


@cache
def _release() -> str:
    """Another one may judge otherwise."""
    return version("loadlight")


def _newest_versions(stores: set[str]) -> dict[str, int]:
    newest = StoreVersion.objects.filter(store=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    found = Definition.objects.filter(kind="stores", name__in=stores).values_list("name", Subquery(newest))
    return {name: last or 0 for name, last in found}


def _work_out(
    active: Active, load: ActiveLoad, stamp: str, as_of: int, before: LoadStatus | None
) -> LoadStatus:
    answers = Answers(known_answers(load) if before else {})
    answers.note("release", _release())
    inquiry = Inquiry(load.route, Edition(load.version_ids, active.flow, load.name), answers)
    reasons, watched = [*inquiry.of_definitions(), *inquiry.of_earlier_release()], watched_stores(inquiry)
    try:
        reasons += of_lookups(inquiry, watched, as_of)
    except UnreadableError as error:
        reasons, stamp = [*reasons, Reason("lookups", str(error))], ""  # So the next call tries again.
    since = (before and before.since) or _began(load, reasons[0], watched) if reasons else None
    if since and inquiry.kept:
        since = max(since, inquiry.kept.kept_at)
    return LoadStatus(
        load=load.definition,
        stamp=stamp,
        watched=watched,
        stores_as_of=as_of,
        reasons=reasons,
        since=since,
        answers=answers.present,
    )


def _began(load: ActiveLoad, reason: Reason, watched: list[str]) -> datetime:
    """At the latest, as this is the first look since."""
    if reason.cause == "definitions":
        return max(version.activated_at for version in load.versions)
    versions = StoreVersion.objects.filter(store__name__in=watched if reason.cause == "lookups" else [])
    return versions.order_by("pk").values_list("created_at", flat=True).last() or timezone.now()


def _save(statuses: list[LoadStatus]) -> None:
    """A busy or full database only means that they are worked out again."""
    if not statuses:
        return
    fields = ["stamp", "watched", "stores_as_of", "reasons", "since", "answers"]
    with suppress(OperationalError), transaction.atomic():
        LoadStatus.objects.bulk_create(
            sorted(statuses, key=lambda each: each.pk),
            update_conflicts=True,
            update_fields=fields,
            unique_fields=["load"],
        )
