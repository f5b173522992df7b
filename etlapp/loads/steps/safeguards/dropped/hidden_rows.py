"""An extractor that applies the load's filter itself never sends a row that has left it."""

import re

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.safeguards.appended.inbound_layer import onward_flow
from etlapp.loads.steps.safeguards.dropped.full_reruns import must_read_dropped
from etlcore.definitions.flow import Flow
from etlcore.definitions.sources import Source
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.remedies import Setting
from etlcore.sources.sent_states import piles_up_states
from etlcore.transform.effect import effect_of

ROWS_HIDDEN = MessageKind("W", "WATCH", 18)

# It captures the field if the code names one. Otherwise the code may use all.
_USE = re.compile(r"""\.selections\b(?:(?:\[|\.get\()\s*["']([^"']+)["'])?""")


def check_hidden_rows(request: LoadRequest, log: MessageLog) -> None:
    flow, source = request.plan.flow, request.plan.flow.sources.get(request.source_name)
    if not (source and source.kind.runs_extractor) or request.settings.dropped_keys == "keep":
        return
    if not (fields := _selected_fields(flow, request, source)) or not _keeps_old_states(request):
        return
    cause = f"The extractor selects by the filter, so {request.target.name} would keep a row that leaves it"
    advice = (
        "If a row's value in such a field can change, as a status does, take the field out of what the "
        "extractor uses of ctx.selections, and reset the pointer of a delta. Loadlight still filters by it."
    )
    path = ("loads", request.load_name, "dropped_keys")
    remedy = Setting("No row leaves this filter, or it may stay", path, "keep")
    log.report(Finding(ROWS_HIDDEN, cause, len(fields), "field", fields, None, advice, (remedy,)))


def _selected_fields(flow: Flow, request: LoadRequest, source: Source) -> tuple[str, ...]:
    """Those of the filter that the code looks at, and that are no part of a row's identity."""
    texts = (source.extractor_code or "", *(library.code for library in flow.libraries.values()))
    used = {name for text in texts for name in _USE.findall(text)}
    structure = flow.structure(request.source_name)
    key = structure.key or [field.name for field in effect_of(flow, request.load_name).behind_key]
    names = (structure[name].name for name, lines in request.settings.filter.items() if lines)
    return tuple(name for name in names if name not in key and used & {name, ""})


def _keeps_old_states(request: LoadRequest) -> bool:
    if request.mode != "delta" or not request.pointer_before:
        return must_read_dropped(request)
    effect = effect_of(onward_flow(request), request.load_name)
    return effect.only_overwrites or piles_up_states(request.plan.flow, request.load_name)
