"""Keeping packages and their request's totals in step."""

from collections.abc import Mapping
from dataclasses import asdict

from django.db.models import Count, F, Q, QuerySet, Sum
from django.utils import timezone

from etlapp.loads.jobs.dispatch import dispatch, enqueue
from etlapp.loads.locking import needs_exclusive
from etlapp.loads.models import DataPackage, Job, Light, LoadRequest
from etlapp.loads.models.counted import COUNT_FIELDS
from etlapp.loads.requests import journal
from etlapp.prepared import prepared
from etlcore.counts import Counts

STOPPING = (DataPackage.State.FAILED, DataPackage.State.ABORTED)
UNDER_WAY = (DataPackage.State.STAGED, DataPackage.State.RUNNING)
DISCARDED = "discarded"  # In a package's rejects, the positions of those whose entries were discarded before.
_TOTALS = [*COUNT_FIELDS, "package_count", "packages_ended"]


@needs_exclusive
def add(request: LoadRequest, staged: dict[str, object], records: int) -> None:
    """After a stop, the rest of the source is still staged and counted, so that a restart finds it."""
    is_stopped = bool(_any_stopped(request.pk))
    package = DataPackage(request=request, number=request.package_count + 1, staged=staged)
    package.counts = Counts(read=records, unprocessed=records)
    if is_stopped:
        package.state, package.light = DataPackage.State.SKIPPED, ""
    package.save()
    request.counts += package.counts
    request.package_count += 1
    request.packages_ended += is_stopped
    request.save(update_fields=_TOTALS)
    if not is_stopped:
        enqueue(request, Job.Kind.PACKAGE, package)


@needs_exclusive
def begin(package: DataPackage, worker: str) -> None:
    package.state, package.worker, package.started_at = DataPackage.State.RUNNING, worker, timezone.now()
    package.save(update_fields=["state", "worker", "started_at"])


@needs_exclusive
def end(request: LoadRequest, package: DataPackage, counts: Counts) -> None:
    before, after = asdict(package.counts), asdict(counts)
    request.counts += Counts(**{name: after[name] - before[name] for name in after})
    request.packages_ended += 1
    request.save(update_fields=_TOTALS)
    package.counts, package.ended_at = counts, timezone.now()
    package.save()
    if package.state in STOPPING:
        skip(request, request.packages.filter(number__gt=package.number))


@needs_exclusive
def hold_back(request: LoadRequest, held_back: Mapping[int, dict]) -> None:
    """Moves these packages' held records from written to rejected, and all others' back again."""
    for package in request.packages.filter(Q(held_back__isnull=False) | Q(number__in=held_back)):
        package.counts += shift(package.held_back, -1)
        package.held_back = held_back.get(package.number)
        package.counts += shift(package.held_back, 1)
        package.save()
    recount(request)


def shift(held_back: dict | None, sign: int = 1) -> Counts:
    """What holding these records back does to the counts."""
    held = held_back or {}
    records = sign * held["rejects"]["rows"] if held.get("rejects") else 0
    rows, spared = sign * held.get("rows", 0), sign * (held.get("spared", 0) + held.get("kept_out", 0))
    return Counts(added=records - rows, filtered=spared, rejected=records, written=-rows - spared)


def discarded_in(package: DataPackage) -> int:
    return len((package.rejects or {}).get(DISCARDED, ()))


def with_discarded(request: LoadRequest) -> QuerySet[DataPackage]:
    return request.packages.filter(rejects__has_key=DISCARDED).only("request", "rejects", "rejected")


def to_stack(request: LoadRequest) -> int:
    """How many of its rejected records will wait in the error stack."""
    return request.rejected and request.rejected - sum(map(discarded_in, with_discarded(request)))


@needs_exclusive
def skip(request: LoadRequest, packages: QuerySet[DataPackage]) -> None:
    unfinished = packages.filter(state__in=UNDER_WAY)
    Job.objects.filter(package__in=unfinished).delete()
    request.packages_ended += unfinished.update(state=DataPackage.State.SKIPPED, light="")
    request.save(update_fields=_TOTALS)


@needs_exclusive
def run_again(request: LoadRequest, packages: QuerySet[DataPackage]) -> None:
    journal.erase(request, package__in=packages)
    Job.objects.bulk_create(Job(request=request, kind=Job.Kind.PACKAGE, package=p) for p in packages)
    packages.update(
        **dict.fromkeys(("added", "filtered", "rejected", "written"), 0),
        **dict.fromkeys(("result", "rejects", "lookups", "started_at", "ended_at")),
        unprocessed=F("read"),
        state=DataPackage.State.STAGED,
        light=Light.RUNNING,
        steps=[],
        relates="",
        printed="",
        worker="",
    )
    recount(request)
    dispatch(request.pk)


@needs_exclusive
def discard_all(request: LoadRequest, keeps_messages: bool = False) -> None:
    """`keeps_messages` spares what reading the source has said."""
    journal.erase(request, **({"package__isnull": False} if keeps_messages else {}))
    request.packages.all().delete()
    recount(request)


@needs_exclusive
def recount(request: LoadRequest) -> None:
    totals = next(iter(_totals(request.pk)), (0, 0))
    request.package_count, request.packages_ended, request.counts = *totals[:2], Counts(*totals[2:])
    request.save(update_fields=_TOTALS)


@prepared
def _totals(number: int) -> QuerySet[DataPackage, tuple[int, ...]]:
    """How many packages it has, how many have ended, and their counts. No row if it has none."""
    ended = Count("pk", filter=~Q(state__in=UNDER_WAY))
    totals = {"packages": Count("pk"), "ended": ended} | {f"all_{name}": Sum(name) for name in COUNT_FIELDS}
    own = DataPackage.objects.filter(request=number).order_by()
    return own.values("request").annotate(**totals).values_list(*totals)


@prepared
def _any_stopped(number: int) -> QuerySet[DataPackage]:
    return DataPackage.objects.filter(request=number, state__in=STOPPING)[:1]
