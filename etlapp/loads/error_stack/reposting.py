"""Publishing a repost: its records take effect where they were first read, and later writes stay."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import pyarrow as pa
from django.db.models import Q, QuerySet

from etlapp.loads.error_stack.entries import Stack, in_batches
from etlapp.loads.models import LoadRequest, Restatement, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.repairs.history import has_own_rows, standing_of
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import deletions_of, in_target, output_of, write_rows
from etlapp.loads.steps.safeguards.reposts.parted_groups import warn_of_parted_groups
from etlapp.loads.steps.safeguards.reposts.resent_entries import look_for_resent_entries
from etlapp.loads.warehouse import storage
from etlcore.definitions.identity import place_of
from etlcore.messages import Finding, Message, MessageKind, MessageLog
from etlcore.publishing.restating import ORIGINS, Keys, Restated, Written, restate
from etlcore.stores.checks import loss_in_retyping
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import effect_of

NEW_KEY_OVERTAKEN = MessageKind("W", "STACK", 2)
LATER_WRITES_STAY = MessageKind("I", "STACK", 3)
OUT_OF_ORDER = MessageKind("W", "STACK", 4)
LATER_WRITES_UNKNOWN = MessageKind("W", "STACK", 5)
READ_ELSEWHERE = MessageKind("W", "STACK", 6)

Write = Callable[[pa.Table], ResultFile]


def place_repost(context: RunContext, output: Output, log: MessageLog) -> list[Output]:
    """Gives the later writes that must follow the repost's own rows."""
    request = context.request
    _warn_of_other_places(request, log)
    warn_of_parted_groups(context, log)
    look_for_resent_entries(request, output, log)
    since = _since(request, output, in_target(request))
    if unknown := [other for other in since if not _is_readable(other, request)]:
        text = (
            f"What request {unknown[-1].pk} wrote to {request.target.name} is no longer known, as its data "
            "has expired or has other fields. Set the repost green only if no later record has the key of "
            "one of its own. Otherwise set it red, discard the entries, and load the source again."
        )
        log.add(Message(LATER_WRITES_UNKNOWN, text))
    found = _restated(request, output, since, _writer(context))
    cause = "Records that were read later have written the same key, and what they wrote stays"
    _report(log, LATER_WRITES_STAY, cause, found.overtaken)
    cause = "A correction has given a record a key that was written after the record was read"
    advice = "Set the repost green if the key is right: the later write then stays. Otherwise set it red."
    _report(log, NEW_KEY_OVERTAKEN, cause, found.newly_keyed, advice)
    cause = "A reposted record and a later one mix sums, minima and maxima in one field, where order matters"
    advice = "Set it green to apply the reposted record last. Otherwise set it red, and discard the entry."
    _report(log, OUT_OF_ORDER, cause, found.out_of_order, advice)
    return found.outputs


def later_writes(context: RunContext, output: Output, after: Sequence[Output]) -> list[Output]:
    """On trial, where `after` has yet to be published."""
    request = context.request
    since = _since(request, output, in_target(request))
    return _restated(request, output, since, _writer(context), after).outputs


def record_later_writes(request: LoadRequest, later: Sequence[Output]) -> None:
    if request.mode == REPOST:
        Restatement.objects.filter(request=request).delete()
    for each in later:
        files = [file.content() for file in each.files]
        Restatement.objects.create(request=request, files=files, writes=each.writes)


def by_themselves(requests: Sequence[LoadRequest], write: Write) -> Iterator[Output]:
    """What these requests would have delivered if their target had got no others."""
    only = LoadRequest.objects.filter(pk__in=[request.pk for request in requests]).order_by("pk")
    for request in requests:
        yield (output := output_of(request, is_alone=True))
        yield from deletions_of(request)
        if request.mode == REPOST:
            yield from _restated(request, output, _since(request, output, only), write).outputs


def _writer(context: RunContext) -> Write:
    numbers = count(1)
    return lambda rows: write_rows(context, f"later-{context.request.pk}-{next(numbers)}", rows)


def _since(repost: LoadRequest, output: Output, requests: QuerySet[LoadRequest]) -> list[LoadRequest]:
    """Those that may have written a key after one of its records was read."""
    if not _has_keys(repost, output):
        return []
    oldest = _entries(repost, output).first()
    since = requests.filter(pk__gte=oldest.request_id if oldest else 0, pk__lt=repost.pk)
    return list(filter(has_own_rows, since.filter(Q(written__gt=0) | Q(snapshot_deletions__isnull=False))))


def _has_keys(repost: LoadRequest, output: Output) -> bool:
    flow, name = repost.plan.flow, repost.target.name
    return bool(output.files and flow.structure(name).key) and flow.target(name).is_keyed


def _entries(repost: LoadRequest, output: Output) -> QuerySet[StackEntry]:
    """They include all that it has read, whatever has become of those since."""
    first = min(file.positions[0] for file in output.files)
    return StackEntry.objects.filter(load=repost.load_id, sequence__gte=first)


def _restated(
    repost: LoadRequest,
    output: Output,
    since: Sequence[LoadRequest],
    write: Write,
    after: Sequence[Output] = (),
) -> Restated:
    known = [each for other in since if _is_readable(other, repost) for each in _written_by(other)]
    earlier = [each for each in [*known, *map(Written, after)] if each.output.files]
    if not earlier or not _has_keys(repost, output):
        return Restated()
    target, own = repost.plan.flow.structure(repost.target.name), Written(output, repost.load_id or 0)
    return restate(storage(), target, own, earlier, _origins(repost, output, since), write)


def _written_by(request: LoadRequest) -> Iterator[Written]:
    """What an earlier repost has restated is left out, as each of those writes is there in its own place."""
    outputs, is_repost = standing_of(request).outputs or (), request.mode == REPOST and not request.output
    yield from (Written(rows, stack_of=(request.load_id or 0) if is_repost else 0) for rows in outputs[:1])
    yield from (Written(deletions, is_last=True) for deletions in outputs[1:])


def _origins(repost: LoadRequest, output: Output, since: Sequence[LoadRequest]) -> pa.Table:
    """Where the records of this repost and of the earlier ones were read."""
    reposts = [other.pk for other in since if other.mode == REPOST]
    entries = _entries(repost, output) | StackEntry.objects.filter(taken_by__in=reposts)
    effect = effect_of(repost.plan.flow, repost.load_name)
    stack = Stack.of(repost)
    with_new_key = set()
    for corrected in in_batches(stack.waiting.exclude(original="")):
        for pk, plan, *texts in corrected.values_list("pk", "request__plan", "original", "values"):
            before, after = (stack.fields_under(plan).values(json.loads(text)) for text in texts)
            if any(before.get(field.name, "") != after.get(field.name, "") for field in effect.behind_key):
                with_new_key.add(pk)
    places = entries.order_by().values_list("pk", "load", "sequence", "request", "position")
    rows = [dict(zip(ORIGINS.names, (*place, pk in with_new_key), strict=True)) for pk, *place in places]
    return pa.Table.from_pylist(rows, ORIGINS)


def _is_readable(request: LoadRequest, repost: LoadRequest) -> bool:
    """A store that holds data can only grow, but a destination's fields can change in any way."""
    if not request.has_files or request.target.kind == "stores":
        return request.has_files
    before, target = (each.plan.flow.structure(request.target.name) for each in (request, repost))
    now = [target.find(field.name) for field in before]
    is_kept = all(
        new and not loss_in_retyping(old.type, new.type) for old, new in zip(before, now, strict=True)
    )
    return is_kept and {name.casefold() for name in before.key} == {name.casefold() for name in target.key}


def _warn_of_other_places(request: LoadRequest, log: MessageLog) -> None:
    """The same source or destination may name another table by now, or the same one on another server."""
    stack = Stack.of(request)
    for name in (request.source_name, request.target.name):
        now = place_of(stack.flow, name)
        for place in dict.fromkeys(place_of(plan.flow, name) for plan in stack.plans):
            if place != now:
                text = (
                    f"Some of these records were read while {name} stood for {place}, and it now stands for "
                    f"{now}. Set the repost green if they belong there too. "
                    "Otherwise set it red, and discard them."
                )
                log.add(Message(READ_ELSEWHERE, text))


def _report(log: MessageLog, kind: MessageKind, cause: str, keys: Keys, advice: str = "") -> None:
    if keys.count:
        log.report(Finding(kind, cause, keys.count, "key", keys.examples, advice=advice))
