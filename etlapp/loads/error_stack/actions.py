"""What people do to the entries of an error stack. Pages, commands and the API call these same functions."""

import json
from collections.abc import Iterable, Mapping, Sequence

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from etlapp.access import audit
from etlapp.loads import bulk
from etlapp.loads.error_stack.entries import Stack, in_batches
from etlapp.loads.error_stack.search import in_words, spelled
from etlapp.loads.locking import exclusive
from etlapp.loads.models import StackChange, StackEntry
from etlapp.loads.models.requests import OPEN_STATES, REPOST
from etlapp.loads.requests import states
from etlapp.loads.requests.journal import storable
from etlapp.modeling import catalog
from etlapp.modeling.models import Definition
from etlcore.casting import quoted
from etlcore.errors import LoadlightError
from etlcore.fields import Structure
from etlcore.messages import MessageLog
from etlcore.publishing.rejects import SourceRecord, is_mended, restaged
from etlcore.staging.typing import cast_staged


class ConflictError(LoadlightError):
    """Somebody else has changed the same field."""


def waiting(load: Definition | None) -> QuerySet[StackEntry]:
    """On any route."""
    return StackEntry.objects.waiting().filter(load=load)


def correct(load_name: str, entries: QuerySet[StackEntry], values: Mapping[str, str], user: str) -> int:
    """Sets these fields in those of the entries that still wait, and says in how many."""
    with exclusive():
        stack = Stack.of_load(_open_for_change(load_name))
        return _correct(stack, stack.waiting.filter(pk__in=entries.values("pk")), values, user)


def correct_one(
    load_name: str, number: int, values: Mapping[str, str], user: str, seen: Mapping[str, str] | None = None
) -> None:
    """Whoever corrects an entry by itself confirms its other fields. `seen` has the texts it replaces."""
    with exclusive():
        stack = Stack.of_load(_open_for_change(load_name))
        own = stack.waiting.filter(pk=number)
        if (entry := own.first()) is None:
            raise LoadlightError(f"Entry {number} no longer waits, so it was not changed.")
        values, present = spelled(values, stack.columns), stack.values_of(entry)
        for name, text in spelled(seen or {}, stack.columns).items():
            if name in values and (now := present.get(name, "")) not in (text, values[name]):
                change = entry.changes.exclude(field="").last()
                raise ConflictError(
                    f"Nothing was saved: {change.user if change else 'somebody'} has meanwhile changed this "
                    f"entry, and {name} is now {quoted(now)}. Save again to replace that with your value."
                )
        _correct(stack, own, values, user)
        if own.exclude(defect="").update(defect=""):
            _log([(number, "", "", "", "")], user)
            _audit(audit.Action.CORRECTION, user, stack.name, 1, "confirmed", str(entry))


def discard(load_name: str, entries: QuerySet[StackEntry], user: str, reason: str) -> int:
    if not reason.strip():
        raise LoadlightError("Give a reason for discarding. It is kept with the records.")
    with exclusive():
        chosen = waiting(_open_for_change(load_name)).filter(pk__in=entries.values("pk"))
        why = storable(reason.strip())
        _log([(pk, "", "", "", why) for pk in chosen.values_list("pk", flat=True)], user)
        count = chosen.update(is_discarded=True)
        _audit(audit.Action.DISCARD, user, load_name, count, "discarded", why)
    return count


def note_on_unconfirmed(stack: Stack) -> str:
    """What to add after a correction of several entries."""
    count = stack.waiting.exclude(defect="").count()
    if count == 1:
        return "1 damaged row stays until it is corrected by itself, which confirms its other fields."
    return f"{count:,} damaged rows stay until each is corrected by itself." if count else ""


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
        states.check_again(last.target_id)
    return load


def _correct(stack: Stack, entries: QuerySet[StackEntry], values: Mapping[str, str], user: str) -> int:
    values = spelled(values, stack.columns)
    _require_one_meaning(values, stack.source, stack.notations_of(entries))
    count = entries.count()
    for some in in_batches(entries):
        _set_values(stack, some, values, user)
    if values:
        _audit(audit.Action.CORRECTION, user, stack.name, count, "corrected", ", ".join(values))
    return count


def _require_one_meaning(
    values: Mapping[str, str], source: Structure, notations: Sequence[str | None]
) -> None:
    """`1.000` is one in one file's notation, and a thousand in another's."""
    for name, value in values.items():
        if field := source.find(name):
            rows = (restaged([SourceRecord(0, {name: value}, notation)], [name]) for notation in notations)
            read = (cast_staged(row, Structure("", (field,)), MessageLog())[name].to_pylist() for row in rows)
            if len(set(map(tuple, read))) > 1:
                raise LoadlightError(
                    f'"{value}" does not mean the same in all of these entries, as their files differ in '
                    f"notation ({in_words(notations)}). Correct those of one notation at a time."
                )


def _set_values(stack: Stack, entries: QuerySet[StackEntry], values: Mapping[str, str], user: str) -> None:
    changes, corrected = [], []
    for pk, plan, text, original, defect in entries.values_list(
        "pk", "request__plan", "values", "original", "defect"
    ):
        fields, kept = stack.fields_under(plan), json.loads(text)
        present = fields.values(kept)
        before = {name: present.get(name, "") for name, value in values.items() if present.get(name) != value}
        if defect and is_mended(defect, before, (present | dict(values)).values()):
            defect = ""
        corrected.append((json.dumps(fields.with_values(kept, values)), original or text, defect, pk))
        changes += [(pk, name, storable(old), storable(values[name]), "") for name, old in before.items()]
    _log(changes, user)
    bulk.update(StackEntry, ["values", "original", "defect"], corrected)


def _log(changes: Iterable[tuple[int, str, str, str, str]], user: str) -> None:
    columns = ["entry_id", "field", "before", "after", "reason", "user", "made_at"]
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    bulk.insert(StackChange, columns, ((*change, user, now) for change in changes))
