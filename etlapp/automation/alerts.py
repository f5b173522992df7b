"""Putting alerts about chains and schedules into the outbox, in their transaction. `outbox` sends them."""

from urllib.parse import quote
from zoneinfo import ZoneInfo

from etlapp.loads.models import Alert, AlertEvent, Channel, MissedTimes, StepRun
from etlapp.loads.requests.alerts import post, short
from etlapp.modeling.kinds import describe
from etlapp.modeling.models import Definition


def tell_of_step(step: StepRun) -> None:
    run = step.run
    load = Definition.objects.filter(kind="loads", name=run.spec.steps[step.name].load)
    subjects = [run.chain_id, *load.values_list("pk", flat=True)]
    title = f'{run}: step "{step.name}" is red'
    post(AlertEvent.RED, subjects, title, short(step.note), f"/chains/-/runs/{run.pk}/")


def tell_of_missed(missed: MissedTimes) -> None:
    definition, zone = missed.timetable.definition, ZoneInfo(missed.timetable.time_zone)
    first, last = (f"{time.astimezone(zone):%Y-%m-%d %H:%M}" for time in (missed.first_at, missed.last_at))
    times = f"at {first}" if missed.count == 1 else f"{missed.count:,} times from {first} to {last}"
    path = f"/{definition.kind}/{quote(definition.name)}/"
    if missed.request_id:
        path = f"/monitor/{missed.request_id}/"
    elif missed.run_id:
        path = f"/chains/-/runs/{missed.run_id}/"
    title = f"The {describe(definition.reference)} missed its schedule"
    post(AlertEvent.MISSED, [definition.pk], title, f"It was due {times} ({zone}). {missed.reason}", path)


def post_test(channel: Channel, user: str) -> Alert:
    text = f'{user} sent this to see that alerts reach "{channel.name}".'
    return channel.alerts.create(
        event=AlertEvent.TEST, title="A test from Loadlight", text=text, path="/alerts/"
    )
