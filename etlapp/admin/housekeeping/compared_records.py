"""The staged records that must stay, as a load's next request is right only if it agrees with them."""

from contextlib import suppress
from datetime import datetime

import duckdb
from django.db.models import Max

from etlapp.loads.models import DataPackage, Light, LoadRequest, PointerMove
from etlapp.loads.models.requests import REMOVE, REPOST, UNDO
from etlapp.loads.repairs.keeping_out.intervals import last_readings
from etlapp.loads.steps.safeguards.groups.delta_groups import relates_records
from etlapp.loads.steps.safeguards.groups.earlier_records import EarlierRecords, since_init
from etlapp.loads.steps.safeguards.moved.moving_keys import moving_key
from etlapp.loads.steps.safeguards.pointers.inits_without_data import full_loads, is_superseded
from etlapp.loads.steps.safeguards.pointers.table_deltas import compares_states
from etlapp.loads.warehouse import storage
from etlcore.errors import LoadlightError
from etlcore.fields import RECORD
from etlcore.transform.effect import effect_of


def compared_by_next_requests(rollback_cutoff: datetime) -> set[int]:
    """The numbers of the requests that hold them."""
    green = LoadRequest.objects.filter(state__in=Light.GREEN.states, load__isnull=False).exclude(mode=REPOST)
    lasts = green.order_by().values("load").annotate(last=Max("pk")).values("last")
    needed = set[int]()
    for last in green.filter(pk__in=lasts, mode="delta", source_store__isnull=True):
        # Neither a faulty plan nor a lost file must stop housekeeping for good.
        with suppress(FileNotFoundError, LoadlightError):
            if last.is_without_data:
                loads = full_loads(last, effect_of(last.plan.flow, last.load_name))
                needed |= {full.pk for at, full in enumerate(loads, 1) if not is_superseded(full, loads[at:])}
            if relates_records(last) or compares_states(last) or _hides_moves(last):
                needed |= _with_last_states(last, rollback_cutoff)
    for last in green.filter(pk__in=lasts, mode="full"):
        with suppress(FileNotFoundError, LoadlightError):
            needed |= {last.pk} if _hides_moves(last) else set()
    repaired = LoadRequest.objects.filter(mode__in=(UNDO, REMOVE)).values("target")
    moves = PointerMove.objects.filter(request__target__in=repaired).order_by().values("request__load")
    for last in LoadRequest.objects.filter(pk__in=moves.annotate(last=Max("request")).values("last")):
        with suppress(LoadlightError):
            needed |= {each.pk for each in last_readings(last)}
    return needed


def _with_last_states(last: LoadRequest, rollback_cutoff: datetime) -> set[int]:
    """A later state stands in for an earlier one only once its request can no longer be deleted."""
    own = since_init(last).filter(has_files=True, read__gt=0)
    numbers, lasting = set(own.values_list("pk", flat=True)), own.filter(ended_at__lt=rollback_cutoff)
    if key := last.plan.flow.structure(last.source_name).key:
        with suppress(duckdb.Error):  # With a damaged package, all the others stay.
            holders = EarlierRecords(last, key, lasting).holders()
            numbers -= set(lasting.values_list("pk", flat=True)) - holders
    return numbers


def _hides_moves(request: LoadRequest) -> bool:
    """Where a routine makes the key and returns no RECORD, the key files cannot tell whose row it is."""
    if not (moving := moving_key(request)) or moving.identity:
        return False
    requests = [request] if request.mode == "full" else since_init(request)
    packages = DataPackage.objects.filter(request__in=requests, result__isnull=False)
    result = packages.filter(written__gt=0).order_by("pk").values_list("result", flat=True).last()
    return bool(result and storage().read_parquet(result["path"], [RECORD])[RECORD].null_count)
