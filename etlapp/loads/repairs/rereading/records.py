"""Where a request's records come from, once its source is read in another way than it was then."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, lru_cache

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import QuerySet

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.error_stack.own_filters import under_own_filters
from etlapp.loads.models import Light, LoadRequest, StackEntry
from etlapp.loads.models.requests import REBUILD, REPOST
from etlapp.loads.repairs.records import ExpiredError, records_of, reposted_by, under, unstacked
from etlapp.loads.repairs.rereading.changes import (
    Changes,
    changes_since,
    fields_seen,
    fields_used,
    has_passed_over,
)
from etlapp.loads.repairs.rereading.corrections import entries_among, with_settled
from etlapp.loads.repairs.rereading.files import SameFiles
from etlapp.loads.repairs.rereading.overwritten import last_writers
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.cutting import runs_as
from etlapp.loads.steps.staged import staged_paths, staged_rows
from etlapp.loads.warehouse import storage
from etlcore.definitions.identity import earlier_names
from etlcore.fields import POSITION
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.contributions.files import RUN_AS
from etlcore.publishing.rejects import SourceRecord, restaged, source_records
from etlcore.publishing.repairs.removals import Selections
from etlcore.staging.keys import key_texts
from etlcore.transform.effect import Effect, effect_of

TAKEN_AS_READ = MessageKind("W", "REPAIR", 3)


class MisreadError(ExpiredError):
    """Its text has a remedy too."""


class PresentRecords:
    """As `records_of`, with the same positions. `log` learns of records that may be out of date.

    With `tolerates_new`, a field that cannot be read any more is only told of, and is empty.
    """

    def __init__(
        self, context: RunContext, log: MessageLog | None = None, tolerates_new: bool = False
    ) -> None:
        self._context, self._log, self._tolerates_new = context, log or MessageLog(), tolerates_new
        self._source, self._seen = context.flow.structure(context.source_name), fields_seen(context)
        self.overwritten: list[int] = []  # The requests whose staged records have been taken for that reason.

    def of(self, request: LoadRequest, *selections: Selections) -> Iterator[pa.Table]:
        """`selections` are those that will be applied to them."""
        context, named = self._context, (name for each in selections for name in each)
        names = self._seen | {field.name for field in map(self._source.find, named) if field}
        origins = _origins(reposted_by(request)) if request.mode == REPOST else [request]
        changed = {each: found for each in origins if (found := changes_since(each, context, names))}
        fields = {name for each in changed.values() for name in each.fields}
        if not changed:
            yield from records_of(context, request, self._source)
        elif rebuild := self._rebuild_of(request, names, fields):
            yield from self._staged_by(rebuild, request)
        elif request.mode == REPOST:
            yield from self._entries(reposted_by(request), changed, names, request)
        elif files := self._files(request, changed[request], names):
            records = self._in_order(request, files.records(self._log))
            yield from unstacked(request, with_settled(context, request, records))
        else:
            yield from records_of(context, request, self._source)

    def waiting(self) -> Iterator[pa.Table]:
        """For a repost. An entry stays as it was read, until a rebuild has read its request anew."""
        entries = Stack.of(self._context).waiting
        changed = {
            each: found
            for each in _origins(entries)
            if (found := changes_since(each, self._context, self._seen)) and self._is_reread(each)
        }
        return self._entries(entries, changed, self._seen, None)

    def _entries(
        self,
        entries: QuerySet[StackEntry],
        changed: dict[LoadRequest, Changes],
        names: set[str],
        repost: LoadRequest | None,
    ) -> Iterator[pa.Table]:
        stack, fresh = Stack.of(self._context), dict[int, SourceRecord]()
        for origin, changes in changed.items():
            records: Iterable[SourceRecord] = ()
            if repost and self._is_reread(origin, repost.pk) and self._is_present(repost, names):
                then = repost.plan.flow.structure(repost.source_name)
                staged = (under(self._source, then, rows) for rows in staged_rows(repost))
                records = (each for rows in staged for each in source_records(rows, self._source))
            elif files := self._files(origin, changes, names, may_refuse=bool(repost)):
                records = entries_among(stack, entries.filter(request=origin), files.records(MessageLog()))
            fresh |= {each.position: each for each in records}
        lists = ([fresh.get(each.position, each) for each in some] for some in stack.records(entries))
        batches = (restaged(some, stack.columns) for some in lists)
        return under_own_filters(stack, entries, batches, repost or self._context)

    def _files(
        self, request: LoadRequest, changes: Changes, names: set[str], may_refuse: bool = True
    ) -> SameFiles | None:
        """None if its staged records have to do."""
        had = earlier_names(request.plan.flow.structure(request.source_name), self._source)
        optional = [name for name in self._source.names if name not in had or name not in names]
        files = SameFiles(self._context, request, optional)
        if not files.obstacle:
            return files
        if may_refuse and self._is_overwritten(request, changes):
            self.overwritten.append(request.pk)
            return None
        is_table = not (request.reads_files or request.source_store_id)  # A store did lack the field then.
        lacks = [
            name
            for name in fields_used(self._context).intersection(changes.unread)
            if is_table or has_passed_over(request, self._source[name])
        ]
        if may_refuse and (changes.misread or (lacks and not self._tolerates_new)):
            raise MisreadError(f"{request} {changes}. {files.obstacle} {self._remedy(request)}")
        cause = "Records are taken as they were read under an earlier definition of the source"
        example = f"request {request.pk} {changes}. {files.obstacle.rstrip('.')}"
        advice = "Set the request green if they were read rightly. Otherwise set it red, and load them again."
        self._log.report(Finding(TAKEN_AS_READ, cause, 1, "request", (example,), advice=advice))
        return None

    def _remedy(self, request: LoadRequest) -> str:
        if request.reads_files:
            return (
                'Put the files back as they were, or let the source fit them too, as with "other_columns". '
                "Or delete the request, and load its data again."
            )
        if not self._effect.only_overwrites:
            return "Delete the load's requests, and load the data again."
        reset = ", after resetting its pointer" if self._context.settings.mode == "delta" else ""
        return f"Run the load so that it reads everything again{reset}."

    def _is_overwritten(self, request: LoadRequest, changes: Changes) -> bool:
        """Then its values count for nothing."""
        has_same_keys = changes.fields.isdisjoint(field.name for field in self._effect.behind_key)
        is_plain = self._effect.only_overwrites and has_same_keys and request.written > 0
        return is_plain and request.pk not in self._last_writers

    def _in_order(self, request: LoadRequest, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """A line that was no record has no position ahead of the others, which matters for its key."""
        key, new = self._effect.behind_key if self._effect.overwrites else (), list[pa.Array]()
        for rows in batches:
            is_new = pc.greater(rows[POSITION], request.read)
            new += [key_texts(rows.filter(is_new), key)] if key and pc.any(is_new).as_py() else []
            old = rows.filter(pc.invert(is_new)) if new else None
            if old and pc.any(pc.is_in(key_texts(old, key), pa.concat_arrays(new))).as_py():
                raise ExpiredError(
                    f"The files of request {request.pk} now have further records for its keys."
                )
            yield rows

    def _rebuild_of(
        self, request: LoadRequest, names: set[str], fields: Collection[str]
    ) -> LoadRequest | None:
        """One that has staged its records as they are read now."""
        usable = (
            each
            for each in self._rebuilds
            if request.pk < each.pk
            and request.pk not in each.notes.overwritten
            and self._is_present(each, names)
            and fields_seen(each).issuperset(fields)
        )
        return next(
            (each for each in usable if request.pk in _packages_by_origin(each.pk, each.marker)), None
        )

    def _staged_by(self, rebuild: LoadRequest, request: LoadRequest) -> Iterator[pa.Table]:
        then = rebuild.plan.flow.structure(rebuild.source_name)
        entries = pa.array(reposted_by(request).values_list("sequence", flat=True), pa.int64())
        for path in _packages_by_origin(rebuild.pk, rebuild.marker)[request.pk]:
            rows = under(self._source, then, storage().read_arrow(path).drop_columns(RUN_AS))
            # An undo may have taken some of a repost's entries along.
            yield rows.filter(pc.is_in(rows[POSITION], entries)) if request.mode == REPOST else rows

    def _is_present(self, request: LoadRequest, names: set[str]) -> bool:
        return request.has_files and not changes_since(request, self._context, names)

    def _is_reread(self, request: LoadRequest, before: int = 0) -> bool:
        later = (each for each in self._rebuilds if request.pk < each.pk < (before or self._context.number))
        return any(changes_since(request, each, fields_seen(each)) for each in later)

    @cached_property
    def _rebuilds(self) -> list[LoadRequest]:
        """The whole ones from earlier requests' records, the latest first."""
        green = self._context.route.requests().filter(
            state__in=Light.GREEN.states, pk__lt=self._context.number
        )
        whole = green.filter(mode=REBUILD, selection={}, bounds__rebuilt__reads_source=False)
        return list(whole.select_related("plan").order_by("-pk"))

    @cached_property
    def _effect(self) -> Effect:
        return effect_of(self._context.flow, self._context.load_name)

    @cached_property
    def _last_writers(self) -> set[int]:
        return last_writers(self._context)


def _origins(entries: QuerySet[StackEntry]) -> list[LoadRequest]:
    return list(LoadRequest.objects.filter(pk__in=entries.values("request")).select_related("plan"))


@lru_cache(maxsize=4)
def _packages_by_origin(rebuild: int, marker: object) -> dict[int | None, list[str]]:
    """Numbers come round again after a restored backup, but markers do not."""
    found = defaultdict(list)
    for path in staged_paths(LoadRequest.objects.get(pk=rebuild)):
        found[runs_as(storage().read_arrow(path, [RUN_AS]))].append(path)
    return dict(found)
