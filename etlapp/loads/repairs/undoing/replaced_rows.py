"""The earlier rows that a snapshot has replaced, and that come back when it is undone."""

from collections.abc import Iterator, Sequence

from django.db.models import Max, Q

from etlapp.loads.models import Light, LoadRequest, Rewrite
from etlapp.loads.models.requests import REBUILD
from etlapp.loads.repairs.covering import Share, replaces_earlier, selections_of, shares
from etlapp.loads.repairs.history import Standing, removals, standing_of
from etlapp.loads.repairs.records import ExpiredError, records_of
from etlapp.loads.repairs.rewriting import Rewriter
from etlapp.loads.steps.context import RunContext
from etlcore.errors import LoadlightError
from etlcore.publishing.repairs.overlaps import outside_all, overlap
from etlcore.publishing.repairs.removals import Selections, parse_selections


class ReplacedRows:
    def __init__(self, context: RunContext, request: LoadRequest) -> None:
        self._context, self._request = context, request
        self._source = request.plan.flow.structure(request.source_name)
        self._is_covered = False
        if request.load_id:
            self._look_at_later_requests()

    def restored(self, rewriter: Rewriter) -> dict[int, Standing]:
        """For an append store or a cube. They are worked out anew, as other snapshots may be undone too."""
        context, found = self._context, {}
        for share in self._uncovered():
            earlier, whole = share.request, standing_of(share.request, with_replaced=True)
            self._require_unrebuilt(share, whole.as_of)
            if whole.outputs is None:
                raise ExpiredError(
                    f"Housekeeping has removed the rows of request {earlier.pk}, which it has replaced."
                )
            selections = self._removed_since(whole.as_of)
            found[earlier.pk] = rewriter.kept(earlier, whole, rewriter.selected(whole, selections))
            if share.covers:
                records = records_of(context, earlier, self._source)
                staying = (outside_all(rows, self._source, share.covers) for rows in records)
                found[earlier.pk] = rewriter.rewritten(earlier, staying, standing=found[earlier.pk])
        return found

    def still_replaced(self, rewriter: Rewriter) -> dict[int, Standing]:
        """What it has made of earlier requests would no longer count once it is undone."""
        request = self._request
        green = LoadRequest.objects.filter(state__in=Light.GREEN.states, pk__lt=request.pk)
        standings = {each: standing_of(each) for each in green.filter(rewrites__made_by=request)}
        return {
            each.pk: rewriter.kept(each, own) for each, own in standings.items() if own.as_of == request.pk
        }

    def require_unrebuilt(self) -> None:
        """For a target with a key, whose earlier rows come back as its history is replayed."""
        rebuilt = Rewrite.objects.filter(made_by__mode=REBUILD, made_by__state__in=Light.GREEN.states)
        for share in self._uncovered():
            last = rebuilt.filter(request=share.request).aggregate(last=Max("made_by", default=0))["last"]
            self._require_unrebuilt(share, last)

    def _look_at_later_requests(self) -> None:
        request, source = self._request, self._source
        own = selections_of(request, source)
        later = LoadRequest.objects.filter(
            load=request.load_id, target=request.target_id, state__in=Light.GREEN.states, pk__gt=request.pk
        )
        for each in later.filter(mode__in=("snapshot", REBUILD)).select_related("plan").order_by("pk"):
            how = overlap(source, own, selections_of(each, source)) if replaces_earlier(each) else "apart"
            if how != "apart" and each.mode == REBUILD:
                raise LoadlightError(
                    f"{request} cannot be undone, as request {each.pk} has rebuilt its rows from the "
                    "source since. Undo does not reach those. Correct the source and rebuild again, or "
                    "remove the rows."
                )
            if how == "inside":
                self._is_covered = True
                return

    def _uncovered(self) -> Iterator[Share]:
        request = self._request
        if self._is_covered or not replaces_earlier(request):
            return
        own = selections_of(request, self._source)
        for share in shares(request, without=request.pk, before=self._context.number):
            if share.request.pk < request.pk and overlap(self._source, share.own, own) != "apart":
                yield share

    def _require_unrebuilt(self, share: Share, rebuild: int) -> None:
        """A rebuild leaves out the records that a snapshot had replaced by then."""
        request, source = self._request, self._source
        snapshots = LoadRequest.objects.filter(
            Q(pk=request.pk) | Q(undone_by__gt=rebuild, undone_by__state__in=Light.GREEN.states),
            load=request.load_id,
            mode="snapshot",
            pk__gt=share.request.pk,
            pk__lt=rebuild,
        )
        for own in (selections_of(each, source) for each in snapshots):
            is_hidden = any(overlap(source, own, cover) == "inside" for cover in share.covers)
            if not is_hidden and overlap(source, share.own, own) != "apart":
                raise LoadlightError(
                    f"{request} cannot be undone, as request {rebuild} has repaired the load without the "
                    f"rows of request {share.request.pk} that would come back. Run a snapshot of the "
                    "right data instead."
                )

    def _removed_since(self, number: int) -> Sequence[Selections]:
        """These removals could not see the replaced rows. A cube's totals were others then."""
        flow, name = self._context.flow, self._context.target_name
        later = removals(self._context).filter(pk__gt=number).values_list("selection", flat=True)
        totals = flow.structure(name).key_figures if flow.stores[name].type == "cube" else ()
        return [
            parse_selections(each)
            for each in later
            if not any(flow.structure(name)[field].name in totals for field in each)
        ]
