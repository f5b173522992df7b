"""The remedies that a request's messages offer at present."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from etlapp.loads.models import Light, LoadRequest, State
from etlapp.loads.requests.journal import IN_ORDER
from etlapp.modeling.models import Definition
from etlcore.remedies import Action, Remedy, Setting, parse_remedy, sum_and_reload

if TYPE_CHECKING:
    from etlapp.loads.requests.holds.outlooks import Outlook

MOST_OFFERS = 20
_STOPPED = (State.FAILED, State.TERMINATED, State.DECLINED)


@dataclass(frozen=True)
class Offer:
    remedy: Remedy
    outlook: "Outlook"

    def __str__(self) -> str:
        hint = self.outlook.hint
        return f"{self.remedy.label} ({hint})" if hint else self.remedy.label


def offers_of(request: LoadRequest) -> list[Offer]:
    """One that is not possible keeps its place, so that its number never passes to another."""
    if not (remedies := remedies_of(request)):
        return []
    from etlapp.loads.requests.holds.outlooks import (
        outlook_of,  # It loads Arrow, which most commands do without.
    )

    return [Offer(remedy, outlook_of(request, remedy)) for remedy in remedies]


def remedies_of(request: LoadRequest) -> list[Remedy]:
    """A green request has only those that follow its source's growth."""
    is_green = request.light == Light.GREEN
    if (
        request.load_id is None
        or request.is_committing
        or not (is_green or request.state in (State.HELD, *_STOPPED))
    ):
        return []
    of_messages = [] if is_green else _of_messages(request)
    if not request.findings.filter(need__isnull=False).exists():
        return of_messages
    from etlapp.loads.requests.growth.steps import growth_offers, without_emptying  # It loads Arrow too.

    of_messages = without_emptying(request, of_messages)
    widening, for_columns = growth_offers(request)
    if request.light == Light.RED and not request.is_extracted:
        return [*for_columns, *of_messages]
    return [*widening, *of_messages, *for_columns]


def _of_messages(request: LoadRequest) -> list[Remedy]:
    # A red request would be held again for its warnings, but its errors come first.
    types = "W" if request.state in (State.HELD, State.DECLINED) else "E"
    offering = request.messages.filter(type=types, remedies__isnull=False).order_by(*IN_ORDER)
    contents: list[dict] = []
    for offered in offering.values_list("remedies", flat=True):
        contents += (content for content in offered or () if content not in contents)
        if len(contents) >= MOST_OFFERS:
            break
    present = list(filter(None, map(_present, contents[:MOST_OFFERS])))
    sums = [
        each for each in present if isinstance(each, Setting) and _would_add_to_earlier_rows(each, request)
    ]
    return [*_summing_anew(request, sums), *(each for each in present if each not in sums)]


def _summing_anew(request: LoadRequest, sums: list[Setting]) -> list[Action]:
    """Only a delta of files or of a store brings each amount once, and can take it back if it changes."""
    source = request.plan.flow.sources.get(request.source_name)
    if not sums or request.mode != "delta" or (source and not source.kind.reads_files):
        return []
    return [sum_and_reload([each.path[-2] for each in sums])]


def _would_add_to_earlier_rows(remedy: Setting, request: LoadRequest) -> bool:
    """A field may begin to sum only while its store is empty."""
    if (remedy.path[-1], remedy.value) != ("aggregation", "sum"):
        return False
    loaded = request.target.received_requests.filter(state=State.LOADED, written__gt=0)
    return request.target.holds_data or loaded.exists()


def _present(content: dict) -> Remedy | None:
    """A setting follows its object through a renaming, and goes with it."""
    remedy = parse_remedy(content)
    if not isinstance(remedy, Setting):
        return remedy
    definition = Definition.objects.filter(pk=content["definition"], active__isnull=False).first()
    return replace(remedy, path=(*definition.reference, *remedy.path[2:])) if definition else None
