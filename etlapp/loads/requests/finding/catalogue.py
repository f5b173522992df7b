"""Every message id and number that has occurred or has instructions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from django.db.models import Max, Min, Q

from etlapp.loads.models import Instruction, LoadMessage, LoadRequest, MessageCount

Kind = tuple[str, int]


@dataclass(frozen=True)
class Entry:
    message_id: str
    number: int
    instruction: Instruction | None
    last_request: LoadRequest | None
    example: LoadMessage | None

    @property
    def name(self) -> str:
        return f"{self.message_id} {self.number:03}"


def instructions_for(kinds: Collection[Kind]) -> dict[Kind, Instruction]:
    found = Instruction.objects.filter(message_id__in={kind[0] for kind in kinds}).order_by("pk")
    return {kind: each for each in found if (kind := (each.message_id, each.number)) in kinds}


def known_kinds(wanted: str = "") -> list[Kind]:
    """Those whose id and number, or whose instructions, contain `wanted`."""
    texts = dict.fromkeys(MessageCount.objects.values_list("message_id", "number").distinct(), "")
    texts |= {(each.message_id, each.number): each.text for each in Instruction.objects.all()}
    return sorted(
        (id_, number)
        for (id_, number), text in texts.items()
        if wanted.casefold() in f"{id_} {number:03}\n{id_} {number}\n{text}".casefold()
    )


def entries(kinds: Sequence[Kind]) -> list[Entry]:
    """For one page of kinds, in a fixed number of queries."""
    columns, nothing = ("message_id", "number"), Q(pk__in=[])
    of_kinds = reduce(or_, (Q(message_id=id_, number=number) for id_, number in kinds), nothing)
    lasts = MessageCount.objects.filter(of_kinds).values_list(*columns).annotate(Max("request"))
    last = {(id_, number): request for id_, number, request in lasts}
    requests = LoadRequest.objects.in_bulk(last.values())
    firsts = LoadMessage.objects.filter(request__in=requests).values_list(*columns, "request")
    wanted = [
        pk for id_, number, request, pk in firsts.annotate(Min("pk")) if last.get((id_, number)) == request
    ]
    examples = {(each.message_id, each.number): each for each in LoadMessage.objects.filter(pk__in=wanted)}
    instructions = instructions_for(kinds)
    return [
        Entry(*kind, instructions.get(kind), requests.get(last.get(kind)), examples.get(kind))
        for kind in kinds
    ]
