"""A late file does no harm in an append store, but it does in a target that is overwritten from there."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from django.db.models import QuerySet

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.work.deliveries import delivery_of, in_target
from etlapp.loads.work.inbound_layer import is_append_store, overwriting_fields, requests_read
from etlapp.loads.work.key_history import written_by
from etlapp.loads.work.late_files import LATE_CAUSE, LATE_FILE, files_in, later_files, overtaken_keys
from etlcore.definitions.loads import Load
from etlcore.extraction.file_order import by_arrival
from etlcore.messages import Finding, MessageLog
from etlcore.settlement.effect import Effect
from etlcore.sources.name_order import Turn, name_order
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import fields_behind


def check_late_appended_files(request: LoadRequest, effect: Effect, log: MessageLog) -> None:
    flow = request.plan.flow
    if not (is_append_store(flow, request.source_name) and effect.overwrites and effect.behind_key):
        return
    if request.mode == REPOST or request.is_without_data:
        return
    key, fields = [field.name for field in effect.behind_key], overwriting_fields(flow, request.load_name)
    if request.read:
        _check(request, requests_read(request), key, fields, [request.load_name], log)


def _check(
    reader: LoadRequest,
    read: QuerySet[LoadRequest],
    key: Collection[str],
    fields: Collection[str],
    loads: Sequence[str],
    log: MessageLog,
) -> None:
    """`read` are requests of the reader's source, from which `loads` take the records to the target."""
    passing: dict[tuple[int, str], list[LoadRequest]] = {}
    for each in read.filter(source_store__isnull=False, written__gt=0).exclude(mode=REPOST):
        passing.setdefault((each.plan_id, each.load_name), []).append(each)
    for first, *rest in passing.values():
        if is_append_store(first.plan.flow, first.source_name) and first.load_name not in loads:
            chain = compile_load(first.plan.flow, first.load_name)
            own_key, own = (fields_behind(chain, names) for names in (key, fields))
            numbers = [n for each in (first, *rest) for n in requests_read(each).values_list("pk", flat=True)]
            earlier = LoadRequest.objects.filter(pk__in=numbers).order_by("pk")
            names = own.names if own.is_complete else chain[0].source.names
            if own_key.names:
                _check(first, earlier, sorted(own_key.names), names, [first.load_name, *loads], log)
    store = replace(reader.plan.flow.structure(reader.source_name), key=tuple(key))
    numbers = list(_late_requests(reader.source_store_id))
    for late in read.filter(pk__in=numbers, has_files=True, written__gt=0):
        load = late.load
        if not (load and load.active) or Load.model_validate(load.active.content).file_order == "arrival":
            continue
        # A key that a later file has written since is right again.
        since = read.filter(pk__gt=late.pk, mode="delta").exclude(pk__in=numbers)
        others = [*in_target(late).filter(load=load, pk__lt=late.pk), *since.filter(load=load)]
        history = [keys for other in others if (keys := written_by(other, {name: name for name in key}))]
        later = {number: files for number, files in later_files(late).items() if number < late.pk}
        delivery = replace(delivery_of(late), writes=[dict.fromkeys(fields, "overwrite")])
        count, examples = overtaken_keys(late, store, delivery, later, history) if later else (0, ())
        if count:
            advice = (
                "To let the later names win, set the request red, see that those files are where the source "
                f"looks, delete request {min(later)}, and run {', '.join([load.name, *loads[:-1]])} and "
                f"{loads[-1]} again. Setting the request green lets the late file win."
            )
            remedies = by_arrival(load.name)
            log.report(Finding(LATE_FILE, LATE_CAUSE, count, "key", examples, None, advice, remedies))


def _late_requests(store: int | None) -> set[int]:
    """Those with a file whose name comes before one that their load had read."""
    deltas = LoadRequest.objects.filter(target=store, state__in=Light.GREEN.states, mode="delta", file="")
    late, last = set(), dict[int | None, Turn]()
    for number, load, bounds in deltas.order_by("pk").values_list("pk", "load", "bounds"):
        if turns := [name_order(file.turn) for file in files_in(bounds)]:
            if min(turns) < last.setdefault(load, min(turns)):
                late.add(number)
            last[load] = max(last[load], *turns)
    return late
