"""One step of a chain's run: a load or an activation."""

from django.db import transaction
from django.utils import timezone

from etlapp.automation import alerts
from etlapp.automation.stand_ins import stand_in_for
from etlapp.loads.locking import needs_exclusive
from etlapp.loads.models import ChainRun, Job, Light, LoadRequest, State, StepRun, StepState
from etlapp.loads.models.chains import STEPS_UNDER_WAY
from etlapp.loads.requests import lifecycle
from etlapp.modeling import catalog
from etlcore.definitions.chains import ChainStep
from etlcore.errors import LoadlightError


@needs_exclusive
def start(step: StepRun, spec: ChainStep) -> None:
    step.state, step.started_at, step.ended_at, step.note = StepState.RUNNING, timezone.now(), None, ""
    try:
        with transaction.atomic():
            if spec.activate:
                _activate(step, spec.activate)
            elif stand_in := stand_in_for(step):
                _wait_for(step, [stand_in])
                _follow_load(step, stand_in)
            else:
                _wait_for(step, [lifecycle.start_request(spec.load, step.run.started_by)])
    except LoadlightError as error:
        step.request = None
        _fail(step, str(error))


@needs_exclusive
def follow(step: StepRun) -> None:
    """Takes over what has become of its request."""
    if step.request is None:
        _fail(step, "Its request no longer exists.")
    elif step.is_activation:
        _follow_activation(step, step.request)
    else:
        _follow_load(step, step.request)


@needs_exclusive
def note_deletions(run: ChainRun) -> None:
    """A green load whose request has been deleted is red again, or the run could end green without it."""
    gone = run.steps.filter(state=StepState.GREEN, is_activation=False, request__state=State.DELETED)
    for step in gone.select_related("request"):
        end(step, StepState.RED, f"{step.request} was deleted.")


@needs_exclusive
def cancel(step: StepRun, user: str) -> None:
    follow(step)
    request = step.request
    if request is None or step.state not in STEPS_UNDER_WAY:
        return
    note = f"Cancelled by {user}."
    if step.is_activation:
        note += " The activation had begun, and goes on."
    elif request.is_committing:
        note += f" {request} is being delivered already, and goes on."
    elif request.state == State.HELD:
        note += f" {request} is left for a person to decide."
    else:
        lifecycle.cancel(request.pk, user)
    end(step, StepState.RED, note)


@needs_exclusive
def reopen(step: StepRun) -> None:
    """If someone has restarted its request, or set it green, the step goes on with that one."""
    step.note, step.ended_at = "", None
    if (
        step.request
        and not step.is_activation
        and (step.request.light != Light.RED or _is_done(step.request))
    ):
        step.state = StepState.RUNNING
    else:
        step.state, step.request, step.started_at = StepState.PENDING, None, None
    step.save()


@needs_exclusive
def end(step: StepRun, state: StepState, note: str = "") -> None:
    step.state, step.note, step.ended_at = state, note, timezone.now()
    step.save()


def _fail(step: StepRun, reason: str) -> None:
    """For a failure with no red request, which would send its own alert."""
    end(step, StepState.RED, reason)
    alerts.tell_of_step(step)


def _wait_for(step: StepRun, requests: list[LoadRequest]) -> None:
    step.request = requests[-1]
    step.save()
    step.requests.add(*requests)


def _is_done(request: LoadRequest) -> bool:
    """An undone request has run, and loading it again would bring back what someone has taken out."""
    return request.light == Light.GREEN or request.state == State.UNDONE


def _follow_load(step: StepRun, request: LoadRequest) -> None:
    while _is_done(request) and (successor := LoadRequest.objects.filter(follows=request).first()):
        request = successor
        _wait_for(step, [request])
    if _is_done(request):
        end(step, StepState.GREEN)
    elif request.light == Light.RED:
        end(step, StepState.RED, request.first_error or f"{request} was {request.state}.")
    elif step.state != request.light:
        step.state = StepState(request.light)
        step.save()


def _activate(step: StepRun, store: str) -> None:
    if catalog.find("stores", store).received_requests.filter(state=State.LOADED).exists():
        _wait_for(step, lifecycle.activate_store(store, step.run.started_by))
    else:
        end(step, StepState.GREEN, "No request waited to be activated.")


def _follow_activation(step: StepRun, last: LoadRequest) -> None:
    if Job.objects.filter(request__target=last.target_id, kind=Job.Kind.ACTIVATE).exists():
        return
    if last.state in (State.PUBLISHED, State.UNDONE):
        end(step, StepState.GREEN)
    elif failure := last.messages.filter(type="E", package=None).last():
        _fail(step, f"Nothing was activated. {failure}")
    else:
        # Its job was withdrawn, as when a request of the store is deleted.
        start(step, step.run.spec.steps[step.name])
