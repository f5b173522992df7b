"""A request into a standard store whose key has grown, which may write second rows beside earlier ones.

It is held once. What a person decides then also goes for the load's later requests under that key.
"""

from collections.abc import Sequence
from itertools import count

import pyarrow as pa
from django.db.models import QuerySet

from etlapp.loads.models import LoadRequest, State, StoreVersion
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import in_target, output_of, write_rows
from etlapp.loads.steps.safeguards.keys.key_history import written_by
from etlapp.loads.warehouse import StoreReaders
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.keys.grown_keys import EarlierRows, find_earlier_rows
from etlcore.publishing.keys.written import Written
from etlcore.remedies import Action
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import effect_of

ROWS_BESIDE = MessageKind("W", "KEY", 1)
ROWS_REMOVED = MessageKind("I", "KEY", 2)

_REMOVING = Action("Remove the earlier rows as this load replaces them", "remove_earlier_rows")


def replaced_rows(
    context: RunContext, output: Output, deletions: Sequence[object] | None, log: MessageLog
) -> list[object] | None:
    """The earlier rows that it deletes beyond a snapshot's `deletions`. None unless that was chosen."""
    request, flow = context.request, context.request.plan.flow
    if not (request.load_id and output.files and flow.target(request.target.name).type == "standard"):
        return None
    keys = _Keys(request)
    if not keys.shorter:
        return None
    effect = effect_of(flow, request.load_name)
    own = keys.requests_under_present().filter(load=request.load_id)
    held = own.filter(message_counts__message_id=ROWS_BESIDE.id, message_counts__number=ROWS_BESIDE.number)
    if not effect.overwrites or held.exists():
        return None
    is_chosen = request.replaced_rows is not None or own.filter(replaced_rows__isnull=False).exists()
    removes = is_chosen and not effect.accumulates
    deleted = Output(request.pk, [ResultFile.model_validate(file) for file in deletions or ()], [])
    found = _find(context, keys, [output, deleted], removes)
    if found.count:
        log.report(_finding(request, found, removes, effect.accumulates))
    return [file.content() for file in found.deletions] if removes else None


class _Keys:
    """The key of each version of a request's target, in folded case."""

    def __init__(self, request: LoadRequest) -> None:
        self._request = request
        self._target = request.plan.flow.structure(request.target.name)
        self._by_version = {
            version: _folded(content.get("key", ()))
            for version, content in request.target.versions.values_list("pk", "content")
        }
        self._present = _folded(self._target.key)
        self.shorter = [
            [name for name in self._target.key if name.casefold() in key]
            for key in dict.fromkeys(self._by_version.values())
            if key and key < self._present and self._requests_under([key]).exists()
        ]

    def requests_under_present(self) -> QuerySet[LoadRequest]:
        return self._requests_under([self._present])

    def written_since(self, old: Sequence[str]) -> list[Written]:
        longer = self._requests_under([key for key in self._by_version.values() if key > _folded(old)])
        found = (written_by(each, self._names_in(each)) for each in longer.select_related("plan"))
        return [written for written in found if written]

    def _names_in(self, request: LoadRequest) -> dict[str, str]:
        then = request.plan.flow.structure(self._target.name)
        return {self._target[name].name: name for name in then.key if self._target.find(name)}

    def _requests_under(self, keys: Sequence[frozenset[str]]) -> QuerySet[LoadRequest]:
        versions = [version for version, key in self._by_version.items() if key in keys]
        return in_target(self._request).filter(plan__versions__in=versions)


def _folded(key: Sequence[str]) -> frozenset[str]:
    return frozenset(name.casefold() for name in key)


def _find(context: RunContext, keys: _Keys, now: Sequence[Output], removes: bool) -> EarlierRows:
    request, numbers = context.request, count(1)

    def write(rows: pa.Table) -> ResultFile:
        return write_rows(context, f"replaced-{request.pk}-{next(numbers)}", rows)

    store = StoreReaders(request.plan.flow, StoreVersion.present_id())[request.target.name]
    waiting = [output_of(each) for each in in_target(request).filter(state=State.LOADED)]
    return find_earlier_rows(
        store, waiting, now, keys.shorter, keys.written_since, write if removes else None
    )


def _finding(request: LoadRequest, found: EarlierRows, removes: bool, has_sums: bool) -> Finding:
    if removes:
        cause = "Rows from before the key grew are removed, as chosen"
        return Finding(ROWS_REMOVED, cause, found.count, "row", found.examples)
    cause = f"The key of {request.target.name} has grown, and earlier rows would stay beside the new ones"
    advice = "Their new key fields are empty. Setting the request green keeps such rows, also in later runs. "
    if has_sums:
        advice += "Removing them would lose their sums, so delete the earlier requests and load everything."
    else:
        advice += "If you remove them, fields that only other loads write must be loaded again."
    remedies = () if has_sums else (_REMOVING,)
    return Finding(ROWS_BESIDE, cause, found.count, "row", found.examples, advice=advice, remedies=remedies)
