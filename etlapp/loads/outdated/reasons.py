"""Why one load is out of date."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from django.db.models import QuerySet

from etlapp.loads.models import Contributions, KeptHistory, LoadRequest
from etlapp.loads.outdated.answers import Answers
from etlapp.loads.outdated.editions import Edition, editions_of
from etlapp.loads.outdated.standing import Batch, Standing
from etlapp.loads.requests.pointers.routes import Route


class Reason(NamedTuple):
    cause: Literal["definitions", "lookups", "release"]
    text: str  # A sentence without its full stop.


def last_kept(route: Route) -> KeptHistory | None:
    return KeptHistory.objects.filter(**route.filter()).order_by("pk").last()


class Inquiry:
    """Compares a load's history with one edition: the active one, or what an activation would make of it."""

    def __init__(self, route: Route, edition: Edition, answers: Answers) -> None:
        self.edition, self.answers = edition, answers
        self.standing, self.kept = Standing(route, edition, answers), last_kept(route)

    def of_definitions(self) -> list[Reason]:
        if not self.standing.has_other_editions or not self._changes_for(self.standing.likely):
            return []
        return [Reason("definitions", text) for text in self._changes_for(self.standing.certain)]

    def of_earlier_release(self) -> list[Reason]:
        known = self.kept.last_contributions if self.kept else 0
        differing = Contributions.objects.filter(differing_keys__gt=0, is_recomputed=True, pk__gt=known)
        last = differing.filter(request__in=self.standing.unreplaced).order_by("pk").last()
        if last is None:
            return []
        count = f"{last.differing_keys:,} key{'s' * (last.differing_keys != 1)}"
        text = f"Earlier requests have left {count} with other values than the present rules and data give"
        return [Reason("release", text)]

    def _changes_for(self, requests: QuerySet[LoadRequest]) -> list[str]:
        return list(dict.fromkeys(self._each_change(requests)))

    def _each_change(self, requests: QuerySet[LoadRequest]) -> Iterator[str]:
        last_kept = self.kept.last_request if self.kept else 0
        for batch in self.standing.batches(requests.filter(pk__gt=last_kept)):
            yield from self._changes(batch)
        if not self.kept:
            return
        # Kept rows are also right again once the definitions are back at those that wrote them.
        differing = list(filter(self._changes, self.standing.batches(requests.filter(pk__lte=last_kept))))
        if differing:
            [accepted] = editions_of([self.kept.plan_id], self.edition).values()
            yield from self._changes(
                Batch(accepted, last_kept, any(each.has_unchecked for each in differing))
            )

    def _changes(self, batch: Batch) -> list[str]:
        if batch.edition is self.edition:
            return []
        question = f"{batch.edition.version_ids} {self.edition.version_ids} {batch.has_unchecked}"
        if (known := self.answers.get(question)) is None:
            self.answers.note(question, known := _compare(batch, self.edition))
        return known


def _compare(batch: Batch, now: Edition) -> list[str]:
    from etlcore.checks.outdating import result_changes  # It imports the engine.

    then, flow = batch.edition, batch.edition.flow
    if not batch.has_unchecked:
        # A request is held where one of these would alter its rows. So a remedy that sets it marks nothing.
        settled = {"duplicates": now.settings.duplicates} if then.settings.duplicates == "hold" else {}
        settled_key = {} if then.settings.semantic_key else {"semantic_key": now.settings.semantic_key}
        flow = flow.model_copy(
            update={"loads": {then.load: then.settings.model_copy(update=settled | settled_key)}}
        )
    return result_changes(flow, then.load, now.flow, now.load)
