"""Why a load cannot be rebuilt from what its requests have read."""

from etlapp.loads.models import LoadRequest
from etlapp.loads.repairs.records import ExpiredError
from etlapp.loads.repairs.rereading.changes import changes_since
from etlapp.loads.repairs.rereading.records import MisreadError
from etlapp.loads.steps.context import RunContext
from etlcore.checks.outdating import result_changes
from etlcore.checks.reading import stores_read
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import effect_of
from etlcore.transform.keys import fields_behind_key, key_source_fields

_LOAD_ANEW = "Delete the load's requests and load the data again, or keep history as it is."


def refusal(context: RunContext, cause: str | ExpiredError) -> LoadlightError:
    remedy = "" if isinstance(cause, MisreadError) else f" {_LOAD_ANEW}"
    return LoadlightError(f"{context.load_name} cannot be rebuilt. {cause}{remedy}")


def _key_rules(flow: Flow, load: str) -> object:
    chain = compile_load(flow, load)
    if len(chain) > 1 or not fields_behind_key(chain).is_complete:
        return [rules.spec for rules in chain]
    return sorted(
        (rule.path[2:], str(rule.spec)) for rule in chain[-1] if rule.target.name in chain[-1].target.key
    )


def has_other_keys(context: RunContext, request: LoadRequest) -> bool:
    then, now = (request.plan.flow, request.load_name), (context.flow, context.load_name)
    if changes_since(request, context, key_source_fields(*now)).fields:
        return True
    return bool(result_changes(*then, *now)) and _key_rules(*then) != _key_rules(*now)


def require_same_reading(context: RunContext, request: LoadRequest) -> None:
    """Staged records are only what the source sent then, and a request's deletions are only keys."""
    load, cause = context.load_name, ""
    is_filtered_anew = request.mode == "delta" and request.settings.filter != context.settings.filter
    has_deletions = request.mode != "snapshot" and (request.snapshot_deletions or request.replaced_rows)
    if request.source_id != context.source_id:
        cause = f"Request {request.pk} has read another source."
    elif is_filtered_anew and (not context.reads_files or effect_of(context.flow, load).overwrites):
        cause = (
            f"Its filter has changed since request {request.pk}. Reset its pointer, so that it reads "
            "everything."
        )
    elif has_deletions and (has_other_keys(context, request) or looks_up_key(context)):
        cause = (
            f"Request {request.pk} has deleted rows by their keys, and these keys may now be made otherwise."
        )
    if cause:
        raise refusal(context, cause)


def looks_up_key(context: RunContext) -> bool:
    chain = compile_load(context.flow, context.load_name)
    making = [rule for rule in chain[-1] if rule.target.name in chain[-1].target.key]
    is_plain = len(chain) == 1 and fields_behind_key(chain).is_complete
    is_plain &= all(
        not rule.spec.routine
        and not (rule.formula and any(kind == "stores" for kind, _ in rule.formula.needs))
        for rule in making
    )
    return not is_plain and bool(stores_read(context.flow, context.load_name))
