"""Putting the alert about a request into the outbox, in the transaction that changes its state."""

from collections.abc import Collection
from textwrap import shorten

from django.db.models import QuerySet

from etlapp.loads.models import AlertEvent, Channel, LoadRequest, State, StepRun
from etlapp.loads.requests.holds.reasons import reasons_of

MAX_TEXT_LENGTH = 1000
# Nobody is told of a red light that a person has set.
_EVENTS: dict[str, AlertEvent] = {
    State.FAILED: AlertEvent.RED,
    State.TERMINATED: AlertEvent.RED,
    State.HELD: AlertEvent.YELLOW,
    State.WAITING: AlertEvent.YELLOW,
}


def tell_of_request(request: LoadRequest) -> None:
    """For a request that has just come into its state."""
    event = _EVENTS.get(request.state)
    if event is None or not Channel.objects.exists():
        return
    steps, target = _steps_of(request), request.target.name
    title = f"{request.title} is {event}"
    if event == AlertEvent.RED:
        nothing = "It has changed nothing" if request.is_repair else "Nothing of it is"
        text = f"{short(request.first_error)}\n{nothing} in {target}."
    elif request.state == State.HELD:
        text = f"{short(_why_held(request))}\nNothing of it reaches {target} until someone decides."
    else:
        ahead = request.waits_for
        if ahead is None or _steps_of(ahead).filter(run__in=steps.values("run")).exists():
            return  # Whoever hears of this run has heard of that request.
        title = f"{request.title} waits for request {ahead.pk} of {ahead.load_name}"
        cause = _why_held(ahead) if ahead.state == State.HELD else ahead.first_error
        stopped = "".join(f" {step.run} waits with it." for step in steps.filter(run__ended_at=None))
        text = (
            f"{ahead} is {ahead.light}: {short(cause)}\n"
            f"Nothing reaches {target} until someone has dealt with that request.{stopped}"
        )
    chains = steps.values_list("run__chain", flat=True)
    post(event, [request.load_id, *chains], title, text, f"/monitor/{request.pk}/")


def _steps_of(request: LoadRequest) -> QuerySet[StepRun]:
    # A step learns of its request's successor a moment after that has started.
    own = [number for number in (request.pk, request.follows_id) if number]
    return StepRun.objects.filter(request__in=own, is_activation=False)


def _why_held(request: LoadRequest) -> str:
    sentences = []
    for reason in reasons_of(request):
        sentences += [reason.cause, *(f"For example: {each.rstrip('.')}." for each in reason.examples[:1])]
    return " ".join(sentences)


def post(event: AlertEvent, subjects: Collection[int | None], title: str, text: str, path: str) -> None:
    for channel in Channel.objects.prefetch_related("subjects"):
        wanted = {subject.pk for subject in channel.subjects.all()}
        if event in channel.events and (not wanted or not wanted.isdisjoint(subjects)):
            channel.alerts.create(event=event, title=title, text=text, path=path)


def short(text: str) -> str:
    return shorten(text[: 2 * MAX_TEXT_LENGTH], MAX_TEXT_LENGTH, placeholder=" ...")
