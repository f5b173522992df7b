"""A request whose values, as they are read now, do not find the keys of a store that it looks up."""

from collections import defaultdict
from collections.abc import Iterator

from etlapp.loads import warehouse
from etlapp.loads.models import Light, LoadFinding, LoadRequest
from etlapp.loads.steps.safeguards.keys.spelling_signs import before_first_unpadding, is_unpadded
from etlapp.modeling.catalog import reachable
from etlcore.definitions.flow import Reference
from etlcore.messages import LOOKUP_MISSED, Message, MessageKind, MessageLog
from etlcore.publishing.keys.earlier_keys import first_padded_key, first_unformatted
from etlcore.publishing.keys.spellings import Unformatted
from etlcore.staging.respellings import detail_of

LOOKUP_PADDED = MessageKind("W", "PADDING", 4)
LOOKUP_RESPELLED = MessageKind("W", "SPELLING", 3)


def check_respelled_lookups(request: LoadRequest, log: MessageLog) -> None:
    stores = warehouse.StoreReaders(request.plan.flow, request.stores_as_of)
    for message in (*_padded(request, stores), *_unformatted(request, stores)):
        log.add(message)


def _padded(request: LoadRequest, stores: warehouse.StoreReaders) -> Iterator[Message]:
    """Not by the misses, as a currency that is not found counts as none."""
    if not is_unpadded(request):
        return
    pinned = request.plan.versions.select_related("definition")
    needs = {each.definition.reference: [Reference(*need) for need in each.needs] for each in pinned}
    needed = reachable([Reference("loads", request.load_name)], needs)
    looked_up = {name for kind, name in needed if kind == "stores"} - {request.target.name}
    earlier = before_first_unpadding().filter(state__in=Light.GREEN.states)
    for name in sorted(looked_up.intersection(earlier.values_list("target__name", flat=True).distinct())):
        if stores[name].store.type == "standard" and (example := first_padded_key(stores[name])):
            text = (
                f"{name} holds keys with trailing blanks, such as {example}, which values read without them "
                f"do not find. Load {name} in full and change its keys, then run this load again."
            )
            yield Message(LOOKUP_PADDED, text)


def _unformatted(request: LoadRequest, stores: warehouse.StoreReaders) -> Iterator[Message]:
    """A code that missed its master data, and would have found it as a plain number."""
    sign, own = Unformatted.sign, LoadFinding.objects.filter(request=request)
    causes = own.filter(message_id=sign.id, number=sign.number).values_list("cause", flat=True)
    if not (codes := set(map(detail_of, causes))):
        return
    misses = own.filter(message_id=LOOKUP_MISSED.id, number=LOOKUP_MISSED.number)
    missed = defaultdict[str, set[str]](set)
    for cause, examples in misses.values_list("cause", "examples"):
        missed[cause.split('"')[-2]].update(value for each in examples for value in each.split('"')[1::2])
    for name, values in sorted(missed.items()):
        if values and name in stores and (pair := first_unformatted(stores[name], codes, values)):
            text = (
                f'{name} holds "{pair[0]}", which is now read as the workbook shows it, "{pair[1]}", and is '
                f"not found. Load {name} with such keys, or convert the value in the rule, and run this "
                "load again."
            )
            yield Message(LOOKUP_RESPELLED, text)
