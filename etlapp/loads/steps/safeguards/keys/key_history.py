"""Which keys the requests into a target have written, whatever has changed or been tidied away since."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial

from django.db.models import Min, Q, QuerySet

from etlapp.loads.error_stack.waiting_keys import waiting_keys
from etlapp.loads.models import LoadRequest, MessageCount, Plan, StackEntry
from etlapp.loads.models.notes import has_note
from etlapp.loads.models.requests import HAS_ARRIVED, REPOST
from etlapp.loads.steps.context import Run, RunContext, progress_of
from etlapp.loads.steps.safeguards.files.late_files import HAS_CHOSEN_FILES
from etlapp.loads.steps.safeguards.shares.own_rows import Share
from etlapp.loads.steps.safeguards.shares.repair_loads import full_repairs_among, repairs_among
from etlapp.modeling import catalog
from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import earlier_names, place_of
from etlcore.definitions.kinds import Place
from etlcore.publishing.keys.spellings import Spelling, parse_spelling
from etlcore.publishing.keys.written import Written
from etlcore.publishing.snapshot_deletions import History
from etlcore.stores.state import ChangeLog, Output, ResultFile, TableFile
from etlcore.transform.flags import flag_tests
from etlcore.transform.writes import written_fields

# It has accounted for every key of its load. Reposts and most deltas delete only those that they have read.
# So do full loads, unless they have told of keys that a cube no longer delivers.
KNOWS_ALL_KEYS = Q(snapshot_deletions__isnull=False) & (
    (Q(mode="snapshot") & ~has_note(lambda notes: notes.keeps_others))
    | (Q(mode="delta", pointer_before__isnull=True) & ~HAS_CHOSEN_FILES)
    | Q(mode="full", pk__in=MessageCount.objects.filter(message_id="SNAPSHOT").values("request"))
)


class KeyReader:
    """Reads other requests under the key and the names that one request's target has."""

    def __init__(self, run: Run) -> None:
        self._run, self._fields = run, dict[tuple[int, str], set[str]]()
        self.flow_of = cache(lambda plan: Plan.objects.get(pk=plan).flow)
        self.target = run.flow.structure(run.target_name)
        self.place = place_of(run.flow, run.target_name)

    def written(self, request: LoadRequest) -> Written | None:
        flow = self.flow_of(request.plan_id)
        names = self._names(flow, request.target.name)
        # A store's earlier rows have a new key field empty. In a table, someone else has filled it.
        if request.target.kind == "destinations" and not names.keys() >= set(self.target.key):
            return None if request.written else Written(request.pk, names)
        written = written_by(request, {name: names[name] for name in self.target.key if name in names})
        return written and replace(written, respellings=self._respellings(request))

    def _respellings(self, request: LoadRequest) -> list[Spelling]:
        return [each for pk, each in self._key_changes if pk > request.pk]

    @cached_property
    def _key_changes(self) -> list[tuple[int, Spelling]]:
        """Each with the request that made it, or is about to."""
        own = self._run
        others = LoadRequest.objects.filter(HAS_ARRIVED, target=own.target_id, key_changes__isnull=False)
        changes = dict(others.values_list("pk", "key_changes")) | {own.number: own.key_changes}
        return [(pk, parse_spelling(each)) for pk in sorted(changes) for each in changes[pk] or ()]

    def _names(self, flow: Flow, target: str) -> dict[str, str]:
        then = flow.structure(target)
        if target in flow.destinations:
            return earlier_names(then, self.target)
        return {field.name: old.name for field in self.target if (old := then.find(field.name))}

    def fields_of(self, run: Run) -> set[str]:
        """Those outside the key that it writes, by their present names."""
        plan = run.plan_id if isinstance(run, LoadRequest) else 0  # The only context is the reader's own.
        if (same := (plan, run.load_name)) not in self._fields:
            flow = self.flow_of(plan) if plan else run.flow
            written = {name for writes in written_fields(flow, run.load_name) for name in writes}
            names = self._names(flow, run.target_name)
            self._fields[same] = {name for name, old in names.items() if old in written} - {*self.target.key}
        return self._fields[same]

    def waiting(self, context: RunContext, other: LoadRequest) -> Written | None:
        """The keys of its records that wait in the error stack."""
        if not (written := self.written(other)):
            return None
        rows, last = waiting_keys(context, other), {0: other.pk}
        return Written(other.pk, written.names, rows, respellings=written.respellings, origins=last)


class KeyHistory(KeyReader):
    """As one request sees it. `after` is what the requests ahead of it would deliver, for a forecast.

    A repair load takes over no key within the load's share. `with_repairs`, the keys of one
    with the load's transformations and conditions even count as the load's own.
    """

    def __init__(self, run: Run, after: Sequence[Output] = (), with_repairs: bool = False) -> None:
        super().__init__(run)
        self._after = after
        self.unknown: list[int] = []  # The load's requests whose keys can no longer be told.
        self.earlier_places: list[Place] = []  # Where it has written since it last accounted for its keys.
        self._with_repairs, self._share = with_repairs, Share(run)
        self.own = self._own()

    def rivals(self, context: RunContext, and_repairs: bool = False, since: int = 0) -> list[Written]:
        """The requests of other loads that write this load's fields, and may have taken over its keys.

        Their records that wait in the error stack count as delivered, behind the others of their request.
        """
        if not (self.own or since):
            return []
        run, since = self._run, since or min(history.since for history in self.own)
        others = LoadRequest.objects.filter(HAS_ARRIVED, target__in=same_targets(run), pk__gt=since)
        others = others.filter(load__isnull=False).exclude(load=run.load_id).select_related("target")
        others = others if and_repairs else others.exclude(self._repairs)
        fields = self.fields_of(run)

        def is_rival(other: LoadRequest) -> bool:
            theirs = self.fields_of(other)
            return fields <= theirs if fields else not theirs

        rivals, repairs = list(filter(is_rival, others)), set[int]()
        if rivals and not and_repairs:
            is_repair = self._among(partial(full_repairs_among, fits=self._share.overlaps))
            repairs = set(others.filter(is_repair).values_list("pk", flat=True))
        found = [self.written(other) for other in rivals if other.pk not in repairs]
        found += self.outside_share(context, [other for other in rivals if other.pk in repairs])
        with_entries = others.filter(pk__in=StackEntry.objects.waiting().values("request"))
        found += [self.waiting(context, other) for other in filter(is_rival, with_entries)]
        return [*filter(None, found), *self._ahead(filter(is_rival, self._requests_ahead(is_own=False)))]

    def outside_share(self, context: RunContext, others: Iterable[LoadRequest]) -> list[Written]:
        """Those of their keys whose rows show that they are not this load's."""
        alike = defaultdict(list)
        for other in others:
            alike[other.plan_id, other.load_id].append(other)
        return [
            self._share.outside(context, each[-1], [*filter(None, map(self.written, each))])
            for each in alike.values()
        ]

    def own_ahead(self) -> list[Written]:
        return self._ahead(self._requests_ahead(is_own=True))

    @cached_property
    def _repairs(self) -> Q:
        return self._among(repairs_among)

    def _among(self, find: Callable[..., Q]) -> Q:
        run, arrived = self._run, LoadRequest.objects.filter(HAS_ARRIVED)
        # A snapshot deletes unasked, so it leaves alone what was uploaded, or loaded before it began.
        is_snapshot = run.mode == "snapshot"
        found = find(arrived, run, self.flow_of, self._with_repairs and not is_snapshot)
        if is_snapshot:
            own = arrived.filter(load=run.load_id, target=run.target_id)
            found &= Q(pk__gt=own.aggregate(first=Min("pk"))["first"] or run.number)
        return found

    def _own(self) -> list[History]:
        """For each table that the destination has named, back to the last request with all its keys."""
        run = self._run
        is_own = Q(load=run.load_id) | (self._repairs if self._with_repairs else Q(pk__in=[]))
        own = LoadRequest.objects.filter(HAS_ARRIVED, is_own, target=run.target_id)
        complete = set(own.filter(KNOWS_ALL_KEYS, load=run.load_id).values_list("pk", flat=True))
        last_complete = max(complete, default=0)
        numbers: dict[Place, list[int]] = {self.place: []}
        closed = set[Place]()
        for pk, plan in list(own.order_by("-pk").values_list("pk", "plan")):
            if pk < last_complete and closed == numbers.keys():
                break
            place = place_of(self.flow_of(plan), run.target_name)
            if place not in closed and (place in numbers or pk >= last_complete):
                numbers.setdefault(place, []).append(pk)
                closed |= {place} if pk in complete else set()
        self.earlier_places = list(numbers)[1:]
        histories = [self._history(own, each) for each in numbers.values()]
        histories[0] = replace(histories[0], requests=[*histories[0].requests, *self.own_ahead()])
        return [history for history in histories if history.requests]

    def _history(self, own: QuerySet[LoadRequest], latest_first: list[int]) -> History:
        if not latest_first:
            return History(self._run.number if not self._after else self._after[0].request, [])
        since, wanted, found = latest_first[-1], set(latest_first), []
        for each in own.filter(pk__gte=since).select_related("target").order_by("pk"):
            if each.pk in wanted and (written := self.written(each)):
                found.append(written)
            elif each.pk in wanted and each.load_id == self._run.load_id:
                self.unknown.append(each.pk)
        return History(since, found)

    def _requests_ahead(self, is_own: bool) -> list[LoadRequest]:
        ahead = LoadRequest.objects.filter(pk__in={each.request for each in self._after}, load__isnull=False)
        return [each for each in ahead if (each.load_id == self._run.load_id) == is_own]

    def _ahead(self, requests: Iterable[LoadRequest]) -> list[Written]:
        found = []
        for request in requests:
            rows, *rest = (each.files for each in self._after if each.request == request.pk)
            deletions = rest[0] if rest and request.mode != REPOST else []
            names = self._names(self.flow_of(request.plan_id), request.target.name)
            found.append(Written(request.pk, names, rows, deletions, flags=_flags_of(request)))
        return found


def same_targets(run: Run) -> list[int | None]:
    """Several destinations may name one table."""
    if run.target_name in run.flow.stores:
        return [run.target_id]
    versions, place = catalog.active_versions(), place_of(run.flow, run.target_name)
    flow = catalog.flow_of(
        each for (kind, _), each in versions.items() if kind in ("destinations", "connections")
    )
    same = (name for name in flow.destinations if place_of(flow, name) == place)
    return [run.target_id, *(catalog.find("destinations", name).pk for name in same)]


def as_written(run: Run, rows: Sequence[ResultFile]) -> Written:
    """Of a request that is being checked."""
    key = run.flow.structure(run.target_name).key
    return Written(run.number, {name: name for name in key}, rows, flags=_flags_of(run))


def written_by(request: LoadRequest, names: dict[str, str]) -> Written | None:
    """None if nothing that is kept of the request tells the values of these fields."""
    if request.key_files is not None:
        files = [TableFile.model_validate(file) for file in request.key_files]
        is_whole = all(file.fields.keys() >= set(names.values()) for file in files)
        if is_whole:
            return Written(request.pk, names, key_files=files)
    if request.has_files:
        results = (package.delivered for package in request.packages.only("request", "result", "held_back"))
        delivered = request.output["files"] if request.output else results
        rows = [ResultFile.model_validate(file) for file in delivered if file]
        deleting = [*(request.snapshot_deletions or ()), *(request.replaced_rows or ())]
        deletions = [ResultFile.model_validate(file) for file in deleting]
        return Written(
            request.pk, names, rows, deletions, flags=_flags_of(request), origins=_origins(request)
        )
    if not (request.written or request.output):
        return Written(request.pk, names)
    activation = request.activation
    if activation and activation.changes is not None and not activation.requests.exclude(load=request.load):
        changes = ChangeLog.model_validate(activation.changes).parts
        return Written(request.pk, names, changes=changes, flags=_flags_of(request))
    return None


def _origins(request: LoadRequest) -> dict[int, int]:
    if request.mode != REPOST or request.output:
        return {}
    by_request = request.taken_entries.filter(load=request.load_id).order_by().values("request")
    return dict(by_request.annotate(first=Min("sequence")).values_list("first", "request"))


def _flags_of(run: Run) -> dict[str, str]:
    if isinstance(request := progress_of(run), LoadRequest):
        return _flags_in(request.plan, request.plan.digest, request.load_name)
    return flag_tests(run.flow, run.load_name)


@lru_cache(maxsize=32)
def _flags_in(plan: Plan, digest: str, load: str) -> dict[str, str]:
    """The digest changes when a renaming rewrites the plan."""
    has_flags = "delete_flag" in plan.content.casefold() and load in plan.flow.loads
    return flag_tests(plan.flow, load) if has_flags else {}
