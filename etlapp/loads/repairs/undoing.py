"""Takes one request out of its target, as if it had never run."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from etlapp.loads.models import Light, LoadRequest, Rewrite
from etlapp.loads.models.requests import HAS_ARRIVED, REBUILD, REPOST
from etlapp.loads.repairs.covering import replaces_earlier, selections_of
from etlapp.loads.repairs.effects import Repaired, Replaying, as_edit
from etlapp.loads.repairs.history import Standing, standing_of
from etlapp.loads.repairs.objections import objection_to_undo
from etlapp.loads.repairs.records import ExpiredError
from etlapp.loads.repairs.rewriting import Rewriter
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import rows_writer
from etlapp.loads.warehouse import storage
from etlcore.errors import LoadlightError
from etlcore.fields import POSITION, RECORD, RECORDMODE
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.repairs.overlaps import overlap
from etlcore.publishing.write_sets import WriteSets, select_outputs
from etlcore.storage.duckdb_connection import connect, quote_all, stream
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, ResultFile

ROWS_MAY_BE_OLDER = MessageKind("W", "REPAIR", 1)


def undone(context: RunContext, log: MessageLog) -> Repaired:
    request = LoadRequest.objects.select_related("target", "plan").get(pk=context.undoes_id or 0)
    if objection := objection_to_undo(request):
        raise LoadlightError(objection)
    try:
        found = _Undoing(context, request).repaired()
    except ExpiredError as error:
        raise LoadlightError(
            f"{request} cannot be undone. {error} Correct the data with a new load instead."
        ) from error
    if found.replaced and request.target.kind == "destinations":
        _warn_of_older_rows(
            request, sum(ResultFile.model_validate(file).rows for file in found.replaced), log
        )
    return found


def _warn_of_older_rows(request: LoadRequest, count: int, log: MessageLog) -> None:
    """Loadlight knows only what it has written to a table itself."""
    earlier = LoadRequest.objects.filter(HAS_ARRIVED, target=request.target_id, pk__lte=request.pk)
    if not earlier.filter(receipt__was_empty=True).exists():
        cause = (
            f"The table of {request.target.name} had rows before Loadlight wrote to it, so request "
            f"{request.pk} may have overwritten some, and this undo would delete them"
        )
        advice = (
            "Set it green if that request has added these rows. Otherwise set it red, and load their "
            "right values."
        )
        log.report(Finding(ROWS_MAY_BE_OLDER, cause, count, "row", advice=advice))


class _Undoing:
    def __init__(self, context: RunContext, request: LoadRequest) -> None:
        self._context, self._request, self._rewriter = context, request, Rewriter(context)
        self._target = context.flow.structure(context.target_name)
        green = LoadRequest.objects.filter(target=request.target_id, state__in=Light.GREEN.states)
        self._later = (
            green.filter(load=request.load_id, pk__gt=request.pk).order_by("pk")
            if request.load_id
            else green.none()
        )

    def repaired(self) -> Repaired:
        context, request = self._context, self._request
        rewritten = {request.pk: Standing([], context.number), **self._without_reposted()}
        cover = self._cover()
        if not context.flow.target(context.target_name).is_keyed:
            return self._from_adding_store(rewritten, cover)
        return self._from_keyed_target(rewritten, cover)

    def _cover(self) -> LoadRequest | None:
        """The next snapshot that has replaced all its rows."""
        request, source = self._request, self._request.plan.flow.structure(self._request.source_name)
        own = selections_of(request, source)
        for later in filter(
            replaces_earlier, self._later.filter(mode__in=("snapshot", REBUILD)).select_related("plan")
        ):
            how = overlap(source, own, selections_of(later, source))
            if how != "apart" and later.mode == REBUILD:
                raise LoadlightError(
                    f"{request} cannot be undone, as request {later.pk} has rebuilt its rows from the "
                    "source since. Undo does not reach those. Correct the source and rebuild again, or "
                    "remove the rows."
                )
            if how == "inside":
                return later
            if how == "unknown" and replaces_earlier(request):
                raise LoadlightError(
                    f"{request} cannot be undone, as request {later.pk} has replaced a part of its rows "
                    "under another filter. Undo that request first."
                )
        return None

    def _without_reposted(self) -> dict[int, Standing]:
        """Its rejected records have never come, and so nor have their corrections."""
        request, found = self._request, {}
        for repost in self._later.filter(mode=REPOST, taken_entries__request=request).distinct():
            others = repost.taken_entries.filter(request__state__in=Light.GREEN.states).exclude(
                request=request
            )
            staying = pa.table({POSITION: pa.array(others.values_list("sequence", flat=True), pa.int64())})
            found[repost.pk] = self._rewriter.rewritten(repost, [staying] if staying.num_rows else None)
        return found

    def _from_adding_store(self, rewritten: dict[int, Standing], cover: LoadRequest | None) -> Repaired:
        """A snapshot gives back the rows that it has replaced, unless a later one has replaced them too."""
        context, request, carried = self._context, self._request, {}
        for rewrite in Rewrite.objects.filter(made_by=request, request__state__in=Light.GREEN.states):
            earlier = rewrite.request
            if cover or earlier.pk in rewritten:
                if standing_of(earlier).as_of == request.pk:
                    carried[earlier.pk] = self._rewriter.rewritten(earlier, _all_of(standing_of(earlier)))
                continue
            before = standing_of(earlier, without=request.pk)
            if before.as_of > request.pk:
                raise LoadlightError(
                    f"{request} cannot be undone, as request {before.as_of} has since rebuilt the load "
                    "without the rows that it replaced. Run a snapshot of the right data instead."
                )
            if before.outputs is None:
                raise ExpiredError(
                    f"Housekeeping has removed the rows of request {earlier.pk}, which it has replaced."
                )
            rewritten[earlier.pk] = self._rewriter.rewritten(earlier, _all_of(before), standing=before)
        return replace(as_edit(context, rewritten), rewritten=carried | rewritten)

    def _from_keyed_target(self, rewritten: dict[int, Standing], cover: LoadRequest | None) -> Repaired:
        context, request, target = self._context, self._request, self._target
        standings = [
            standing_of(each) for each in LoadRequest.objects.filter(pk__in=rewritten).order_by("pk")
        ]
        if any(each.outputs is None for each in standings):
            raise ExpiredError("Housekeeping has removed its results.")
        outputs = [output for each in standings for output in each.outputs or ()]
        deletions = [each for each in (standings[0].outputs or ())[1:] if each.files]
        if replaces_earlier(request) and not cover and standings[0].as_of > request.pk:
            raise LoadlightError(
                f"{request} cannot be undone, as request {standings[0].as_of} has since rebuilt the load "
                "without the rows that it replaced. Run a snapshot of the right data instead."
            )
        if deletions and cover:
            rewritten[cover.pk] = self._with_deletions(cover, deletions)
        elif deletions and request.mode != "snapshot":
            self._require_no_later_removals()
        replaying = Replaying(context)
        keys = select_outputs(storage(), target, outputs, WriteSets(target), REQUEST)
        deletes = deletions or any({"D", "R"} & set(file.modes) for each in outputs for file in each.files)
        is_store = context.target_name in context.flow.stores
        fields = (
            target.names if is_store else replaying.fields_of(replaying.requests if deletes else [request])
        )
        return replaying.repaired(keys, rewritten, fields, exact_from=request.pk)

    def _with_deletions(self, snapshot: LoadRequest, deletions: Sequence[Output]) -> Standing:
        """It would have deleted these keys itself, unless it delivers them."""
        standing, target = standing_of(snapshot), self._target
        if standing.outputs is None:
            raise ExpiredError(
                f"Housekeeping has removed the results of request {snapshot.pk}, the next snapshot."
            )
        write, sets, carried = (
            rows_writer(self._context, f"carried-{self._context.number}"),
            WriteSets(target),
            [],
        )
        delivered = select_outputs(storage(), target, standing.outputs[:1], sets, REQUEST)
        same_key = same_values((target[name] for name in target.key), "gone", "delivered")
        with connect(storage()) as database:
            for output in deletions:
                sql = f"""SELECT {quote_all(target.names)}, {RECORDMODE}, {RECORD}, {POSITION}
                    FROM ({select_outputs(storage(), target, [output], sets, REQUEST)}) AS gone
                    ANTI JOIN ({delivered}) AS delivered ON {same_key}"""
                carried.append(Output(snapshot.pk, list(map(write, stream(database, sql))), output.writes))
        rows = standing.outputs or [Output(snapshot.pk, [], [])]
        return Standing([*rows, *carried], standing.as_of, standing.removed)

    def _require_no_later_removals(self) -> None:
        """A later request may have found nothing to remove, only because this one had removed it."""
        for later in self._later.exclude(mode=REBUILD):
            if later.filtered or later.snapshot_deletions or later.replaced_rows:
                raise LoadlightError(
                    f"{self._request} cannot be undone alone. It has removed rows whose records had moved "
                    f"or left the filter, and request {later.pk} may have removed them too. Undo that "
                    "request first."
                )


def _all_of(standing: Standing) -> list[pa.Table] | None:
    files = [file for each in (standing.outputs or ())[:1] for file in each.files]
    return (storage().read_parquet(file.path, [POSITION]) for file in files) if files else None  # type: ignore[return-value]
