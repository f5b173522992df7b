"""A store whose key the first release's wizard took from one file, so that each period overwrites the last.

That wizard did not ask what the next file does. Today's makes no full load of files into a keyed store.
"""

from etlapp.loads import warehouse
from etlapp.loads.models import LoadRequest, StoreVersion
from etlapp.loads.steps.safeguards.keys.key_changes import in_target, said
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.repeats.overwritten_periods import overwritten_period
from etlcore.remedies import Setting, this_time
from etlcore.stores.state import Output
from etlcore.transform.effect import effect_of

PERIOD_OVERWRITTEN = MessageKind("W", "KEY", 3)


def check_chance_key(request: LoadRequest, now: Output, log: MessageLog) -> None:
    if not (now.files and _is_from_first_wizard(request)):
        return
    if said(PERIOD_OVERWRITTEN).filter(request__in=in_target(request)).exists():
        return
    name = request.target.name
    store = warehouse.StoreReaders(request.plan.flow, StoreVersion.present_id())[name]
    if not (found := overwritten_period(store, now)):
        return
    cause = (
        f"Nearly all keys come again with another {found.field} and other amounts, and would overwrite "
        f"the earlier ones in {name}"
    )
    advice = (
        f"The key of {name} was proposed from a single file. If each file adds a period, add {found.field} "
        "to the key. If a file replaces the earlier values, set the request green: this is asked only once."
    )
    key = [*store.structure.key, found.field]
    remedies = (
        Setting(f"Each file adds rows: add {found.field} to the key", ("stores", name, "key"), key),
        this_time("Each file updates the rows by their key, now and in later runs"),
    )
    log.report(Finding(PERIOD_OVERWRITTEN, cause, found.count, "key", found.examples, None, advice, remedies))


def _is_from_first_wizard(request: LoadRequest) -> bool:
    """Nothing records who made a flow, but its names tell. A key that someone has changed is meant."""
    name, settings = request.target.name, request.settings
    names = request.source_name, *settings.transformation, request.load_name
    if names != (f"{name}_source", f"to_{name}", f"load_{name}") or request.mode != "full":
        return False
    store = request.plan.flow.stores.get(name)
    if not (store and store.type == "standard" and request.reads_files) or settings.duplicates == "last":
        return False
    first = request.target.versions.earliest("number").content
    is_as_made = type(store).model_validate(first).key == store.key
    return is_as_made and effect_of(request.plan.flow, request.load_name).only_overwrites
