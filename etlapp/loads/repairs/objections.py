"""Why a repair cannot be made, as far as definitions and log tell. A worker may find more."""

from etlapp.loads.models import Light, LoadRequest, State
from etlapp.loads.models.requests import OPEN_STATES, REPAIRS
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.modeling.models import Definition
from etlcore.definitions.flow import Flow


def objection_to_rebuild(load: Definition, flow: Flow) -> str:
    """`flow` holds all active objects."""
    from etlapp.loads.following.unfollowed import reads_unfollowed  # It imports the engine.

    (source, target), route = flow.ends_of(load.name), Route.of_load(load, flow)
    cannot = f"{load.name} cannot be rebuilt"
    if target in flow.destinations and not flow.destinations[target].is_keyed:
        return (
            f"{cannot}, as rows cannot be taken back from {target}, which has no key. Send everything "
            "again, with a full load or after resetting the pointer, or keep history as it is."
        )
    if own := sorted(reads_unfollowed(flow, load.name)):
        read = "its own target" if own[0] == target else f"{own[0]}, which is fed from its target"
        return (
            f"{cannot}, as it reads {read}, and so would build on its own results. Delete its requests "
            "and load it anew."
        )
    if not route.requests().filter(state__in=Light.GREEN.states).exists():
        return f"{load.name} has written nothing yet, so there is nothing to rebuild. Run it."
    if flow.loads[load.name].mode == "delta" and source in flow.stores and not positions.reached(route):
        return f"{load.name} has no pointer, so its next request reads everything. Run it."
    return objection_to_turn(route.target_id)


def objection_to_undo(request: LoadRequest) -> str:
    from etlcore.checks.needs import looks_up_target  # It imports the engine.

    flow, target, cannot = request.plan.flow, request.target.name, f"{request} cannot be undone"
    if request.state == State.LOADED:
        return f"{request} has not been activated. Delete it instead."
    if request.state != State.PUBLISHED:
        remedy = " Set it red instead." if request.light == Light.YELLOW else ""
        return f"{request} is {request.state}, so nothing of it is in {target}.{remedy}"
    if request.mode in REPAIRS or request.is_rebuild:
        return f"{request} is a repair. To take it back, delete it."
    if request.source_name in flow.stores and request.settings.mode == "delta":
        return (
            f"{cannot}, as it is a delta from the store {request.source_name}, and later deltas build on "
            f"it. Undo the request that brought the data into {request.source_name}, or correct the rules "
            f"and rebuild {request.load_name}."
        )
    if request.target.active_id is None:
        return f"{cannot}, as {target} has been deleted."
    if target in flow.destinations and not flow.destinations[target].is_keyed:
        return f"{cannot}, as rows cannot be taken back from {target}, which has no key."
    later = LoadRequest.objects.filter(
        target=request.target_id, pk__gt=request.pk, state__in=Light.GREEN.states, read__gt=0
    )
    for other in {(each.plan_id, each.load_name): each for each in later.only("plan", "load_name")}.values():
        if other.load_name in other.plan.flow.loads and looks_up_target(other.plan.flow, other.load_name):
            return (
                f"{cannot} alone, as request {other.pk} has read {target} to make its own rows. Undo that "
                "one first."
            )
    return ""


def objection_to_turn(target_id: int | None) -> str:
    """A repair works on the target as it is, so nothing else may be on its way there."""
    waiting = LoadRequest.objects.filter(target=target_id, state__in=[*OPEN_STATES, State.LOADED])
    if not (first := waiting.select_related("target").order_by("pk").first()):
        return ""
    if first.state == State.LOADED:
        return f"{first} waits to be activated in {first.target.name}. Activate or delete it first."
    remedy = "Wait for it" if first.light == Light.RUNNING else "Set it green or red first"
    return f"{first} into {first.target.name} is still {first.state}. {remedy}."
