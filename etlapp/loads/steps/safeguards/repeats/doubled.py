"""Holding a request that would add to its target what has been added there before."""

from collections.abc import Iterable, Sequence
from operator import itemgetter

from django.db.models import QuerySet

from etlapp.loads.error_stack.stacking import adds_entries
from etlapp.loads.models import LoadRequest, ReadContent, State
from etlapp.loads.models.requests import REPOST
from etlapp.loads.repairs.history import removals
from etlapp.loads.requests.journal import storable
from etlapp.loads.requests.pointers.positions import kept_name
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.pointers.stand_ins import passed_over, stand_ins
from etlapp.loads.steps.safeguards.repeats.bookings import Records, from_same_source, has_rows, with_same_rows
from etlapp.loads.steps.safeguards.repeats.contents import (
    Found,
    compare_contents,
    contents_of,
    record_of,
    undated_files,
)
from etlapp.loads.steps.safeguards.repeats.migrated_rows import possible_migrations, repeated_migrations
from etlapp.loads.steps.shipping import table_of
from etlcore.definitions.identity import place_of
from etlcore.destinations.receipts import TableHistory
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing.repeats.contents import Match
from etlcore.remedies import REPLACE_FILES, Action, Remedy, Setting, this_time
from etlcore.sources.files.choosing.file_versions import superseded
from etlcore.sources.files.reader import CHANGED_FILE
from etlcore.sources.files.scope import files_in
from etlcore.stores.state import Output
from etlcore.transform.effect import Effect

SAME_CONTENT = MessageKind("W", "REPEAT", 1)
SOURCE_BOOKED = MessageKind("W", "REPEAT", 2)
SENT_BY_DELETED = MessageKind("W", "REPEAT", 3)
SENT_BY_UNKNOWN = MessageKind("W", "REPEAT", 4)
MIGRATED = MessageKind("W", "REPEAT", 5)

_ALLOWING = 'If it is meant to be added again each time, set "repeats: allow" on the load.'
_ADD_ONCE = this_time("This is a new month or period: add it, and keep what is loaded")
_RECURRING = "The same lines come in every period: add them, now and later, but hold a copy of a file"
_LIKENESS = {
    "same": "the same records",
    "partly": "some of the same records",
    "corrected": "the same records with other amounts",
    "keys": "records with the same keys",
    "as many": "as many records, which can no longer be compared,",
}


def look_for_repeats(
    context: RunContext, effect: Effect, output: Output, log: MessageLog
) -> list[ReadContent]:
    """Gives what is to be kept of the request, so that later ones can be compared with it."""
    request = context.request
    destination = request.plan.flow.destinations.get(request.target.name)
    stands_alone = destination is not None and not destination.kind.keeps_rows
    if request.load_id is None or stands_alone or not effect.accumulates:
        return []
    if not output.files and not adds_entries(request, effect):
        return []
    # A repeat of a delta was confirmed with the list of what it sends again.
    if request.settings.repeats == "allow" or request.repeats_id is not None:
        return _uncompared(context)
    return _Search(context, output, log).run()


def _uncompared(context: RunContext) -> list[ReadContent]:
    request = context.request
    return [] if has_rows(request.plan.flow, request.source_name) else contents_of(context)


def _goes_by_content(request: LoadRequest) -> bool:
    return request.mode != REPOST and not has_rows(request.plan.flow, request.source_name)


class _Search:
    def __init__(self, context: RunContext, output: Output, log: MessageLog) -> None:
        self._context, self._output, request = context, output, context.request
        self._request, self._records, self._log = request, Records.of(request, output), log
        self._history = table_of(request).history() if request.target.kind == "destinations" else None

    def run(self) -> list[ReadContent]:
        request, history = self._request, self._history
        contents = self._compare_contents() if _goes_by_content(request) else _uncompared(self._context)
        if not self._log.has("W") or not _goes_by_content(request):
            self._compare_rows()
        if history and history.has_rows and not self._log.has("W"):
            self._look_for_deleted()
            self._look_for_unknown(history)
        if not any(kind.id == MIGRATED.id for kind in self._log.counts):
            self._look_for_migrations()
        return contents

    def _still_there(self, earlier: QuerySet[LoadRequest]) -> QuerySet[LoadRequest]:
        return _still_in_table(self._request, earlier, self._history) if self._history else earlier

    def _compare_rows(self) -> None:
        request = self._request
        if not (booked := list(self._records.booked_by(self._still_there(with_same_rows(request))))):
            return
        source, target = request.source_name, request.target.name
        cause = f"{target} has the rows of {source} already, and would count them twice"
        advice = "To start over, delete those requests first."
        if request.mode != "delta":
            advice += " To go on from here, use a delta load."
        if all(_former_place(other, request) for other in booked):
            advice += f" Set the request green if {source} now reads other rows."
        examples = [_wrote(other) + _former_place(other, request) for other in booked]
        # With another filter, they may have brought rows that this request does not.
        is_replaceable = all(
            other.mode != "delta" and request.settings.filter in ({}, other.settings.filter)
            for other in booked
        )
        remedies = _replacing(request, {other.pk for other in booked}) if is_replaceable else []
        self._report(SOURCE_BOOKED, cause, request.written or request.rejected, examples, advice, *remedies)

    def _compare_contents(self) -> list[ReadContent]:
        request = self._request
        contents, matches = compare_contents(self._context, self._still_there(from_same_source(request)))
        is_told = request.message_counts.filter(message_id=CHANGED_FILE.id, number=CHANGED_FILE.number)
        if matches and is_told.exists():  # That hold is about the files that have changed in place.
            matches = [(number, match) for number, match in matches if match.name != match.earlier.name]
        if not matches:
            return contents
        met = LoadRequest.objects.filter(pk__in={number for number, _ in matches} - {request.pk})
        booked = {other.pk for other in self._records.booked_by(met, own_load=request.load_id)}
        if copies := [match for number, match in matches if number == request.pk]:
            cause = "Two files of this request hold the same records, which would count twice"
            if all(each.likeness == "version" for each in copies):
                cause = "This request has two versions of a file, and both would count"
            examples = list(map(_copy, copies))
            advice = "Set the request red, take one of them away, and run the load again."
            count = sum(each.records for each in copies)
            offered = _with_adding(request, copies, leaving_out(request))
            self._report(SAME_CONTENT, cause, count, examples, advice, *offered)
        matches = sorted((each for each in matches if each[0] in booked), key=itemgetter(0))
        if matches:
            cause = _loaded_before(request, matches[0][0])
            if all(match.likeness == "version" for _, match in matches):
                cause = (
                    f"A file is named as a new version of one in {request.target.name}, and both would count"
                )
            again = sum({match.earlier.digest: match.records for _, match in matches}.values())
            count = min(again, request.read - request.filtered)
            is_delta = request.mode == "delta" and not _takes_over(request, booked)
            advice = "To replace what was loaded before, delete that request"
            advice += ", take its file away, and run the load again." if is_delta else " first."
            if any(match.likeness == "partly" for _, match in matches):
                advice += (
                    " If only some records overlap, set this request red and take them out of its source."
                )
            examples = [_read(*match) for match in matches]
            if record := record_of(request, matches[-1][1]):
                examples[-1] += f", such as {record}"
            remedies = (
                _replacing_files(request, matches) if is_delta else _replacing(request, booked, matches)
            )
            offered = _with_adding(request, [match for _, match in matches], remedies)
            if offered[:1] == [_ADD_ONCE] and all(match.likeness != "same" for _, match in matches):
                cause = (
                    f"{request.target.name} has records like these, and no date tells whether they are new"
                )
                advice = f"If they belong to a new month or period, set the request green. {advice}"
            self._report(SAME_CONTENT, cause, count, examples, advice, *offered)
        return contents

    def _look_for_migrations(self) -> None:
        request = self._request
        possible = self._still_there(possible_migrations(request))
        for found in repeated_migrations(request, self._output, possible):
            cause = (
                f"{request.target.name} has these amounts already from the files of "
                f"{found.earlier[0].load_name}, and would count them twice"
            )
            self._report(
                MIGRATED, cause, found.likeness.again, [found.example], found.advice, *found.remedies
            )

    def _look_for_deleted(self) -> None:
        """The pointer, or the error stack, has gone back to before them. A file is known by its content."""
        request = self._request
        if request.mode != REPOST and (request.mode != "delta" or request.reads_files):
            return
        own = self._still_there(from_same_source(request)).filter(mode=request.mode, load=request.load_id)
        last_kept = own.exclude(state=State.DELETED).last()
        deleted = list(own.filter(state=State.DELETED, pk__gt=last_kept.pk if last_kept else 0))
        if deleted:
            cause = f"{request.target.name} has kept the rows of deleted requests, and would get them twice"
            advice = "Remove those rows from the table, and then set this request green."
            count = sum(other.written for other in deleted)
            self._report(SENT_BY_DELETED, cause, count, list(map(_wrote, deleted)), advice)

    def _look_for_unknown(self, history: TableHistory) -> None:
        """Those that wrote since this load last did, and that a restored backup has made Loadlight forget."""
        request = self._request
        sent, unknown = LoadRequest.objects.filter(receipt__isnull=False), list[str]()
        for write in reversed(history.writes):
            known = sent.filter(pk=write.request).values_list("marker", "load").first()
            if known is None or str(known[0]) != write.marker:
                unknown.insert(0, f"request {write.request} of {write.written_at:%Y-%m-%d %H:%M} UTC")
            elif known[1] == request.load_id:
                break
        if unknown:
            cause = (
                f"{request.target.name} has rows from requests that this installation does not know, "
                "as after a restored backup. It may get the same rows twice"
            )
            advice = "Remove those rows from the table, and then set this request green."
            self._report(SENT_BY_UNKNOWN, cause, request.written, unknown, advice)

    def _report(
        self, kind: MessageKind, cause: str, count: int, examples: list[str], advice: str, *others: Remedy
    ) -> None:
        remedy = Setting(
            "Add the same data again, now and later", ("loads", self._request.load_name, "repeats"), "allow"
        )
        advice = f"{advice} {_ALLOWING}"
        self._log.report(
            Finding(
                kind, cause, count, "record", tuple(examples[-EXAMPLES:]), None, advice, (*others, remedy)
            )
        )


def _loaded_before(request: LoadRequest, first: int) -> str:
    name = request.target.name
    if removals(request).filter(pk__gt=first).exists():
        return f"These records were loaded into {name} before, and would count twice unless removed since"
    return f"These records are in {name} already, and would count twice"


def _with_adding(request: LoadRequest, matches: Sequence[Match], removing: Sequence[Action]) -> list[Remedy]:
    """Without a date, equal records may be next month's. The likelier answer comes first."""
    undated = undated_files(request)
    if not undated or any(match.likeness == "version" for match in matches):
        return [*removing]
    adding: list[Remedy] = [_ADD_ONCE]
    if request.settings.repeats == "hold" and all(map(undated.may_recur, matches)):
        adding.append(Setting(_RECURRING, ("loads", request.load_name, "repeats"), "recurring"))
    return [*adding, *removing] if all(map(undated.is_likely_new, matches)) else [*removing, *adding]


def _replacing(request: LoadRequest, booked: set[int], matches: Sequence[Found] = ()) -> list[Action]:
    """Only where that takes one request out of a store, with its reposts, and most of it comes again."""
    others = list(LoadRequest.objects.filter(pk__in=booked).exclude(mode=REPOST))
    if len(others) != 1 or request.target.kind != "stores":
        return []
    [earlier] = others
    met = sum(match.records for number, match in matches if number == earlier.pk)
    lacking = max(0, earlier.read - met) if matches else 0
    is_version = any(match.likeness == "version" for _, match in matches)
    if 2 * lacking > earlier.read and not is_version:
        return []
    label = f"Delete request {earlier.pk} with all its records, and load this one in its place"
    if lacking:
        label += f", which lacks {lacking:,} of those {earlier.read:,}"
    return [Action(label, "replace_request", {"earlier": earlier.pk})]


def _takes_over(delta: LoadRequest, booked: set[int]) -> bool:
    """Whether it is an init that reads what only full loads have read, and so can take their place."""
    if delta.pointer_before or delta.file:
        return False
    loads = (full for full in stand_ins(delta) if delta.settings.filter in ({}, full.settings.filter))
    return booked <= {full.pk for full in loads}


def _replacing_files(request: LoadRequest, matches: Sequence[Found]) -> list[Action]:
    """Only for files in a store that this delta has loaded or passed over, if most of each comes again."""
    passed = passed_over(request)
    matches = [(passed.get((number, match.earlier.name), number), match) for number, match in matches]
    others = LoadRequest.objects.filter(pk__in={number for number, _ in matches}).exclude(mode=REPOST)
    if request.target.kind != "stores" or others.exclude(load=request.load_id, mode="delta").exists():
        return []
    numbers = set(others.values_list("pk", flat=True))
    files = {(number, match.earlier.name): match for number, match in matches if number in numbers}
    by_records = (each for each in files.values() if each.likeness != "version")
    if not files or any(
        not each.earlier.name or 2 * each.records < each.earlier.records for each in by_records
    ):
        return []
    old, new = listed(name for _, name in files), listed(each.name for each in files.values())
    label = f"Replace all records of {old} with those of {new}"
    if lacking := sum(each.earlier.records - each.records for each in files.values()):
        label += f", which lacks {lacking:,} of those {sum(e.earlier.records for e in files.values()):,}"
    named = [[number, name, storable(each.name)] for (number, name), each in files.items()]
    return [Action(label, REPLACE_FILES.name, {"named": named})]


def leaving_out(request: LoadRequest) -> list[Action]:
    """Only a delta chooses among its files, and only a name tells which of two is the later."""
    if not (outdated := superseded(file.path for file in files_in(request.bounds))):
        return []
    old, new = (listed(map(kept_name, paths)) for paths in (outdated, outdated.values()))
    return [Action(f"Load {new}, and leave out {old}", "leave_out_versions")]


def listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(map(storable, names)))
    more = f" and {len(distinct) - EXAMPLES:,} more" if distinct[EXAMPLES:] else ""
    return ", ".join(distinct[:EXAMPLES]) + more


def _still_in_table(
    request: LoadRequest, earlier: QuerySet[LoadRequest], history: TableHistory
) -> QuerySet[LoadRequest]:
    """Its owner may have emptied the table, or removed a request's rows."""
    if not history.has_rows:
        return earlier.none()
    if history.requests is None:
        return earlier
    column = request.plan.flow.destinations[request.target.name].request_column
    plans = {other.plan_id: other for other in earlier.only("plan", "target")}
    numbered = [
        plan
        for plan, other in plans.items()
        if other.plan.flow.destinations[other.target.name].request_column == column
    ]
    gone = set(earlier.filter(plan__in=numbered).values_list("pk", flat=True)) - history.requests
    return earlier.exclude(pk__in=gone)


def _wrote(other: LoadRequest) -> str:
    deleted = ", since deleted," if other.state == State.DELETED else ""
    verb, count = ("wrote", other.written) if other.written else ("stacked", other.rejected)
    return f"request {other.pk} of {other.load_name}{deleted} {verb} {count:,} record{'s' * (count != 1)}"


def _former_place(other: LoadRequest, request: LoadRequest) -> str:
    then, now = (place_of(each.plan.flow, each.source_name) for each in (other, request))
    return f" from {then}" if other.source_id == request.source_id and then != now else ""


def _copy(match: Match) -> str:
    if match.likeness == "version":
        return f"{match.name} is named as a new version of {match.earlier.name}"
    return f"{match.name} has {_LIKENESS[match.likeness]} as {match.earlier.name}"


def _read(number: int, match: Match) -> str:
    if match.likeness == "version":
        return f"request {number} read {match.earlier.name}, and this one reads {match.name}"
    where = f" from {match.earlier.name}" if match.earlier.name else ""
    return f"request {number} read {_LIKENESS[match.likeness]}{where}"
