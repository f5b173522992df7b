"""A late file does no harm in an append store, but it does in a target that is overwritten from there."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain

from django.db.models import QuerySet

from etlapp.loads.models import LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import in_target, output_of
from etlapp.loads.steps.safeguards.appended.inbound_layer import (
    is_append_store,
    overwriting_fields,
    requests_read,
)
from etlapp.loads.steps.safeguards.files.late_files import late_requests
from etlapp.loads.steps.safeguards.files.late_records import FileRecords, files_before, late_finding
from etlapp.loads.steps.safeguards.keys.key_history import written_by
from etlcore.definitions.loads import Load
from etlcore.messages import MessageLog
from etlcore.stores.state import Output
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import Effect
from etlcore.transform.keys import fields_behind


def check_late_appended_files(context: RunContext, effect: Effect, log: MessageLog) -> None:
    request = context.request
    flow = request.plan.flow
    if not (is_append_store(flow, request.source_name) and effect.overwrites and effect.behind_key):
        return
    if request.mode == REPOST or request.is_without_data:
        return
    key, fields = [field.name for field in effect.behind_key], overwriting_fields(flow, request.load_name)
    if request.read:
        _check(context, request, requests_read(request), key, fields, [request.load_name], log)


def _check(
    context: RunContext,
    reader: LoadRequest,
    read: QuerySet[LoadRequest],
    key: Collection[str],
    fields: Collection[str],
    loads: Sequence[str],
    log: MessageLog,
) -> None:
    """`read` are requests of the reader's source, from which `loads` take the records to the target."""
    passing: dict[tuple[int, str], list[LoadRequest]] = {}
    reposted = StackEntry.objects.filter(taken_by__in=read.filter(mode=REPOST))
    origins = LoadRequest.objects.filter(pk__in=reposted.values("request"))
    # A request that wrote nothing shows only in the repost of its records.
    writing = read.filter(written__gt=0).exclude(mode=REPOST) | origins.filter(written=0)
    for each in writing.filter(source_store__isnull=False):
        passing.setdefault((each.plan_id, each.load_name), []).append(each)
    for first, *rest in passing.values():
        if is_append_store(first.plan.flow, first.source_name) and first.load_name not in loads:
            rules = compile_load(first.plan.flow, first.load_name)
            own_key, own = (fields_behind(rules, names) for names in (key, fields))
            numbers = [n for each in (first, *rest) for n in requests_read(each).values_list("pk", flat=True)]
            earlier = LoadRequest.objects.filter(pk__in=numbers).order_by("pk")
            names = own.names if own.is_complete else rules[0].source.names
            if own_key.names:
                _check(context, first, earlier, sorted(own_key.names), names, [first.load_name, *loads], log)
    store = replace(reader.plan.flow.structure(reader.source_name), key=tuple(key))
    all_late, seen = late_requests(reader.source_store_id), set(read.values_list("pk", flat=True))
    wanted = all_late & {*seen, *origins.values_list("pk", flat=True)}
    for late in LoadRequest.objects.filter(pk__in=wanted).order_by("pk"):
        load = late.load
        if not (load and load.active):
            continue
        if (settings := Load.model_validate(load.active.content)).file_order == "arrival":
            continue
        # A key that a later file has written since is right again.
        loaded = in_target(late).filter(load=load)
        since = loaded.filter(pk__gt=late.pk, pk__lte=max(seen), mode="delta").exclude(pk__in=all_late)
        others = [*loaded.filter(pk__lt=late.pk), *since]
        history = [keys for other in others if (keys := written_by(other, {name: name for name in key}))]
        records, is_read = FileRecords(context, store, settings.dropped_keys != "keep"), late.pk in seen
        files = output_of(late).files if is_read and late.has_files else []
        output = Output(late.pk, files, [dict.fromkeys(fields, "overwrite")])
        removed = records.dropped(late) if is_read and late.snapshot_deletions else ()
        unwritten = chain(records.stacked(late, reposted.filter(request=late)), removed)
        count, examples = records.overtaken(late, output, unwritten, later := files_before(late), history)
        if count:
            steps = (
                f"set the request red, delete request {min(later)}, and run "
                f"{', '.join([load.name, *loads[:-1]])} and {loads[-1]} again"
            )
            log.report(late_finding(load.name, count, examples, steps))
