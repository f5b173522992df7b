"""What an activation does to the loads that have written rows, said before it and after it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from django.db.models import Max

from etlapp.loads.outdated.active import Active
from etlapp.loads.outdated.answers import Answers
from etlapp.loads.outdated.editions import Edition
from etlapp.loads.outdated.reasons import Inquiry
from etlapp.loads.outdated.status import OutOfDate, known_answers, out_of_date, summary_of
from etlapp.loads.requests.pointers.routes import Route
from etlapp.modeling.activation import check_changes
from etlapp.modeling.catalog import active_flow
from etlapp.modeling.models import Version
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import Problem
from etlcore.growth.step import Step


def problems_of(changes: Flow) -> list[Problem]:
    """All that activating would bring."""
    return with_forecast(check_changes(changes), changes)


def with_forecast(problems: list[Problem], changes: Flow) -> list[Problem]:
    """Adds a warning for each load that the changes would make out of date, unless they have errors."""
    if not all(problem.is_warning for problem in problems):
        return problems
    return problems + [
        Problem(Reference("loads", name), text, is_warning=True) for name, text in forecast(changes).items()
    ]


def forecast(changes: Flow) -> dict[str, str]:
    """By load. The changes must have passed their checks."""
    active = Active()
    changed = {each for each in changes.references() if changes.get(each) != active.flow.get(each)}
    if not changed:
        return {}
    after, found = active.flow.overlaid(changes), {}
    for load in map(active.load, active.loads_using(changed)):
        route, known = Route.of_load(load.definition, after), known_answers(load)
        present = Edition(load.version_ids, active.flow, load.name)
        reasons = Inquiry(
            route, replace(present, version_ids=(), flow=after), Answers(known)
        ).of_definitions()
        old = Inquiry(load.route, present, Answers(known)).of_definitions() if reasons else []
        if new := [reason for reason in reasons if reason not in old]:
            found[load.name] = (
                f"Activating this makes the load {load.name} out of date. {summary_of(new)} The rows in "
                f"{after.ends_of(load.name)[1]} stay as they are until you rebuild the load."
            )
    return found


def forecast_of_setting(path: Sequence[str], value: Any) -> dict[str, str]:
    """For a remedy. One that cannot be activated says why when it is taken."""
    step = Step(active_flow())
    try:
        step.set(tuple(path), value)
    except KeyError:
        return {}
    is_sound = all(problem.is_warning for problem in check_changes(step.changes))
    return forecast(step.changes) if is_sound else {}


def last_activation() -> int:
    return Version.objects.aggregate(last=Max("pk", default=0))["last"]


def marked_since(activation: int) -> list[OutOfDate]:
    return marked_by(Version.objects.filter(pk__gt=activation).select_related("definition"))


def marked_by(versions: Iterable[Version]) -> list[OutOfDate]:
    """The loads that use these new versions, and whose rows other definitions have written."""
    if not (references := {version.definition.reference for version in versions}):
        return []
    active = Active()
    marks = out_of_date(active.loads_using(references), active).values()
    return [mark for mark in marks if any(reason.cause == "definitions" for reason in mark.reasons)]
