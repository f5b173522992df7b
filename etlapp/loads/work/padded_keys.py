"""A request whose keys are read without the padding with which earlier requests stored them.

It is held once. Set green, it first changes the stored keys, so that it writes no second rows.
"""

from django.db.models import QuerySet, Subquery

from etlapp.loads import warehouse
from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.work.key_changes import (
    CHANGE_ADVICE,
    CHANGE_KEYS,
    KEYS_PADDED,
    KEYS_UNPADDED,
    has_keys,
    in_target,
    said,
    select_stored,
)
from etlapp.modeling.catalog import reachable
from etlcore.definitions.flow import Reference
from etlcore.messages import Finding, Message, MessageKind, MessageLog
from etlcore.settlement.earlier_keys import first_padded_key, padded_key, select_arriving
from etlcore.settlement.spellings import Padded
from etlcore.sources.padding import PADDING_REMOVED
from etlcore.stores.database import connect
from etlcore.stores.state import Delivery

LOOKUP_PADDED = MessageKind("W", "PADDING", 4)


def check_padded_keys(request: LoadRequest, now: Delivery, log: MessageLog) -> tuple[str, ...]:
    """Gives the key fields whose stored values have no padding once this request is published."""
    if request.source_store_id:
        is_affected = said(KEYS_PADDED, KEYS_UNPADDED).exists()
    else:
        is_affected = said(PADDING_REMOVED).filter(request=request).exists()
        if is_affected:
            _check_lookups(request, log)
    is_agreed = said(KEYS_PADDED).filter(request__in=in_target(request)).exists()
    if not (is_agreed or (is_affected and now.files and has_keys(request) and _may_be_padded(request))):
        return ()
    key = padded_key(request.plan.flow, request.load_name)
    moved = key.fields(is_moved=True)
    if not (key and is_affected and now.files) or (is_agreed and not key.fields(is_moved=False)):
        return moved if is_agreed else ()
    with connect(warehouse.storage()) as database:
        arriving = select_arriving(warehouse.storage(), key.target, [now])
        pairs = key.find(database, select_stored(database, request, key), arriving)
    found, examples = pairs.count, pairs.examples
    if found and is_agreed:
        log.report(Finding(KEYS_UNPADDED, "Stored keys lose their padding", found, "key", examples))
    elif found:
        cause = f"{request.target.name} holds keys {Padded.wording}"
        log.report(Finding(KEYS_PADDED, cause, found, "key", examples, None, CHANGE_ADVICE, (CHANGE_KEYS,)))
    return moved if found or is_agreed else ()


def _check_lookups(request: LoadRequest, log: MessageLog) -> None:
    """Its values no longer match the padded keys of master data, currencies and the like."""
    stores = warehouse.Snapshots(request.plan.flow, request.stores_as_of)
    names = (
        _before_first_removal().filter(state__in=Light.GREEN.states).values_list("target__name", flat=True)
    )
    for name in sorted(_looked_up(request).intersection(names.distinct())):
        if stores[name].store.type == "standard" and (example := first_padded_key(stores[name])):
            text = (
                f"{name} holds keys with trailing blanks, such as {example}, which values read without them "
                f"do not find. Load {name} in full and change its keys, then run this load again."
            )
            log.add(Message(LOOKUP_PADDED, text))


def _looked_up(request: LoadRequest) -> set[str]:
    pinned = request.plan.versions.select_related("definition")
    needs = {each.definition.reference: [Reference(*need) for need in each.needs] for each in pinned}
    needed = reachable([Reference("loads", request.load_name)], needs)
    return {name for kind, name in needed if kind == "stores"} - {request.target.name}


def _may_be_padded(request: LoadRequest) -> bool:
    if request.source_store_id:  # Its source may have passed padding on at any time.
        return in_target(request).exists()
    earlier = _before_first_removal(request__target=request.target_id)
    return in_target(request).filter(pk__in=earlier.values("pk")).exists()


def _before_first_removal(**among: int) -> QuerySet[LoadRequest]:
    """Any later request was read without padding."""
    first = said(PADDING_REMOVED).filter(**among).order_by("request").values("request")[:1]
    return LoadRequest.objects.filter(pk__lt=Subquery(first), written__gt=0).order_by()
