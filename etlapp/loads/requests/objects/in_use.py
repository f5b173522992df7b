"""What is under way with an object. Until that has ended, the object keeps its name and stays."""

from django.db.models import Q

from etlapp.loads.models import ChainRun, Light, LoadRequest, State
from etlapp.loads.models.chains import OPEN_RUNS
from etlapp.loads.models.requests import OPEN_STATES
from etlapp.modeling.kinds import describe
from etlapp.modeling.models import Definition
from etlcore.errors import LoadlightError


def unfinished_requests(definition: Definition) -> list[LoadRequest]:
    uses_it = Q(plan__versions__definition=definition)
    if definition.kind == "stores" and definition.active_id:  # A routine may read any store.
        uses_it |= Q(state__in=Light.RUNNING.states)
    unfinished = LoadRequest.objects.filter(Q(state__in=[*OPEN_STATES, State.LOADED]) | Q(is_committing=True))
    return list(LoadRequest.objects.filter(pk__in=unfinished.filter(uses_it).values("pk")).order_by("pk"))


def open_runs(definition: Definition) -> list[ChainRun]:
    runs = ChainRun.objects.filter(state__in=OPEN_RUNS).select_related("chain", "version")
    named = list(definition.reference)
    return [run for run in runs if run.chain == definition or named in run.version.needs]


def remedy_for(request: LoadRequest) -> str:
    if request.is_in_doubt:
        return "Restart it, which finds out whether its data has arrived."
    if request.state == State.LOADED:
        return "Activate its store, or delete it."
    return "Set it green or red." if request.state == State.HELD else "Wait for it, or cancel it."


def require_at_rest(definition: Definition) -> None:
    subject = describe(definition.reference)
    for request in unfinished_requests(definition):
        raise LoadlightError(
            f"{request} is {request.state}, and may use the {subject}. {remedy_for(request)}"
        )
    for run in open_runs(definition):
        raise LoadlightError(f"{run} has not ended, and uses the {subject}. Wait for it, or cancel it.")
