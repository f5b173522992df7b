"""The error stack: reading, correcting and discarding its entries."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import pyarrow as pa
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from etlapp.access import audit
from etlapp.loads import bulk, states
from etlapp.loads.journal import storable
from etlapp.loads.locking import exclusive
from etlapp.loads.models import LoadRequest, StackChange, StackEntry
from etlapp.loads.models.requests import OPEN_STATES, REPOST
from etlapp.loads.stack_search import in_words, notations_of, spelled
from etlapp.loads.triggers import has_trigger_delta
from etlapp.modeling import catalog
from etlapp.modeling.models import Definition
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.fields import RECORDMODE, Structure
from etlcore.messages import MessageLog
from etlcore.settlement.rejects import SourceRecord, restaged
from etlcore.sources.conversion import convert_staged

ERRORS_SUFFIX = "__errors"
BATCH_SIZE = 20_000


def waiting(load: Definition | None) -> QuerySet[StackEntry]:
    return StackEntry.objects.waiting().filter(load=load)


def columns_of(flow: Flow, load: str) -> list[str]:
    """The source's fields. The records of a store or of triggers also have their mode."""
    source, _ = flow.ends_of(load)
    has_mode = source in flow.stores or has_trigger_delta(flow.sources[source])
    return flow.structure(source).names + ([RECORDMODE] if has_mode else [])


def as_staged(entries: QuerySet[StackEntry], columns: Sequence[str]) -> Iterator[pa.Table]:
    """Each entry's POSITION is its id. No cursor stays open between tables, as one would block writers."""
    last = 0
    fields = ("pk", "values", "notation", "defect", "file", "line")
    while rows := list(entries.filter(pk__gt=last).order_by("pk").values_list(*fields)[:BATCH_SIZE]):
        yield restaged([SourceRecord(pk, json.loads(values), *rest) for pk, values, *rest in rows], columns)
        last = rows[-1][0]


def as_table(flow: Flow, load: str) -> pa.Table:
    """The stack as `query` shows it."""
    columns = columns_of(flow, load)
    tables = as_staged(waiting(catalog.find("loads", load)), columns)
    return pa.concat_tables([restaged([], columns), *tables]).select(columns)


def correct(load_name: str, entries: QuerySet[StackEntry], values: Mapping[str, str], user: str) -> int:
    """Sets these fields in those of the entries that still wait, and says in how many."""
    with exclusive():
        load = _open_for_change(load_name)
        flow = catalog.flow_of(catalog.versions_needed([load]))
        values, chosen = spelled(values, columns_of(flow, load.name)), entries & waiting(load)
        _require_one_meaning(values, flow.structure(flow.ends_of(load.name)[0]), notations_of(chosen))
        ids = list(chosen.values_list("pk", flat=True))
        for start in range(0, len(ids), BATCH_SIZE):
            _correct(StackEntry.objects.filter(pk__in=ids[start : start + BATCH_SIZE]), values, user)
        _audit(audit.Action.CORRECTION, user, load.name, len(ids), "corrected", ", ".join(values))
    return len(ids)


def discard(load_name: str, entries: QuerySet[StackEntry], user: str, reason: str) -> int:
    if not reason.strip():
        raise LoadlightError("Give a reason for discarding. It is kept with the records.")
    with exclusive():
        chosen = entries & waiting(_open_for_change(load_name))
        why = storable(reason.strip())
        _log([(pk, "", "", "", why) for pk in chosen.values_list("pk", flat=True)], user)
        count = chosen.update(is_discarded=True)
        _audit(audit.Action.DISCARD, user, load_name, count, "discarded", why)
    return count


def mark_taken(entry_ids: Sequence[int], request: LoadRequest) -> None:
    ids = iter(entry_ids)
    while some := list(islice(ids, BATCH_SIZE)):
        StackEntry.objects.filter(pk__in=some).update(taken_by=request)


def _audit(action: audit.Action, user: str, load_name: str, count: int, verb: str, note: str) -> None:
    """The values are in the stack's own log of changes."""
    if count:
        detail = f"{count:,} record{'' if count == 1 else 's'} {verb}"
        audit.record(action, user, f"Error stack of {load_name}", detail, note)


def _open_for_change(load_name: str) -> Definition:
    load = catalog.find("loads", load_name)
    if repost := load.requests.filter(mode=REPOST, state__in=OPEN_STATES).first():
        raise LoadlightError(f"{repost} is reposting this stack. Wait for it, or set it red, and try again.")
    if last := load.requests.order_by("pk").last():
        states.settle_again(last.target_id)
    return load


def _require_one_meaning(values: Mapping[str, str], source: Structure, notations: Sequence[str]) -> None:
    """`1.000` is one in one file's notation, and a thousand in another's."""
    for name, value in values.items():
        if field := source.find(name):
            rows = (restaged([SourceRecord(0, {name: value}, notation)], [name]) for notation in notations)
            read = (
                convert_staged(row, Structure("", (field,)), MessageLog())[name].to_pylist() for row in rows
            )
            if len(set(map(tuple, read))) > 1:
                raise LoadlightError(
                    f'"{value}" does not mean the same in all of these entries, as their files differ in '
                    f"notation ({in_words(notations)}). Correct those of one notation at a time."
                )


def _correct(entries: QuerySet[StackEntry], values: Mapping[str, str], user: str) -> None:
    changes, corrected = [], []
    for pk, text in entries.values_list("pk", "values"):
        stored = json.loads(text)
        corrected.append((json.dumps(stored | dict(values)), "", pk))
        changes += [
            (pk, name, storable(before), storable(value), "")
            for name, value in values.items()
            if (before := stored.get(name, "")) != value
        ]
    _log(changes, user)
    bulk.update(StackEntry, ["values", "defect"], corrected)


def _log(changes: Iterable[tuple[int, str, str, str, str]], user: str) -> None:
    columns = ["entry_id", "field", "before", "after", "reason", "user", "made_at"]
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    bulk.insert(StackChange, columns, ((*change, user, now) for change in changes))
