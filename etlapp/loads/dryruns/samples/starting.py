"""Sending a draft's code to a worker, to be run on the sample."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from django.db.models import Max

from etlapp.loads.jobs import background
from etlapp.loads.models import BackgroundTask
from etlapp.modeling.conflicts import fingerprint
from etlapp.modeling.models import Version
from etlapp.modeling.transformations.editing import Workbench
from etlapp.modeling.transformations.slots import RoutineSlot
from etlcore.definitions.flow import Flow
from etlcore.definitions.transformations import Rule, Transformation
from etlcore.errors import Problem


class OnSample(background.Arguments):
    changes: Flow
    transformation: str
    sample: int  # The task that took it.


class RunOnSample(OnSample):
    kind = "run_on_sample"

    slot: RoutineSlot
    path: list[str]

    def draft_code(self, subject: str) -> Iterable[Flow]:
        return [self.changes]


class RuleValues(OnSample):
    kind = "rule_values"

    rules: dict[str, Rule]

    def draft_code(self, subject: str) -> Iterable[Flow]:
        own = Transformation(source="", target="", rules=self.rules)
        return [self.changes, Flow(transformations={self.transformation: own})]


class RuleValuesResult(TypedDict):
    columns: dict[str, list[Any]]  # The rows that meet the rules.
    values: Mapping[str, Sequence[Sequence[str]]]  # By the rule's field, the parts of each row's Value.


def blocking_problems(bench: Workbench, slot: RoutineSlot) -> list[Problem]:
    """The errors in this routine and in what runs before it."""
    own = bench.definition.reference
    needed = [(*own, "global_part"), (*own, "start_routine"), *slot.paths(bench)]
    paths = needed if slot.kind in ("start_routine", "rule") else [own]
    return [
        problem
        for problem in bench.problems()
        if not problem.is_warning and any(problem.path[: len(path)] == path for path in paths)
    ]


def run_on_sample(bench: Workbench, slot: RoutineSlot, sample: BackgroundTask, user: str) -> BackgroundTask:
    """It takes the place of this user's earlier run."""
    subject = f"{bench.name}/{slot.kind}"
    for earlier in RunOnSample.tasks().filter(subject=subject, user=user, ended_at=None):
        background.cancel(earlier, user)
    path = [*slot.paths(bench)[0], *(["routine"] if slot.kind == "rule" else [])]
    arguments = RunOnSample(
        changes=bench.changes, transformation=bench.name, sample=sample.pk, slot=slot, path=path
    )
    return background.start(arguments, user, subject)


def rule_values(
    bench: Workbench,
    sample: BackgroundTask,
    rules: Mapping[str, Rule],
    user: str,
    purpose: str,
    may_retry: bool,
) -> BackgroundTask:
    """The task that gives the rows that meet the rules, and these rules' values. Each is run only once."""
    arguments = _arguments(bench, sample, rules)
    last_version = Version.objects.aggregate(last=Max("pk"))["last"]
    family = f"{bench.name}/{purpose}/"
    subject = family + fingerprint(json.dumps([arguments.content(), last_version]))
    task = RuleValues.latest(subject)
    if task and not (task.error and may_retry):
        return task
    outdated = RuleValues.tasks().filter(subject__startswith=family, user=user)
    for earlier in outdated.filter(ended_at=None).defer("arguments"):
        background.cancel(earlier, user)
    # Typing makes many, and nobody comes back to them.
    BackgroundTask.objects.filter(
        pk__in=list(outdated.order_by("-pk").values_list("pk", flat=True)[20:])
    ).delete()
    return background.start(arguments, user, subject)


def _arguments(bench: Workbench, sample: BackgroundTask, rules: Mapping[str, Rule]) -> RuleValues:
    """Without the other rules, so that an edit of a formula calls for no new task."""
    bare = bench.with_settings(rules={}, rule_groups={}, end_routine=None, end_routine_fields=())
    return RuleValues(changes=bare.changes, transformation=bench.name, sample=sample.pk, rules=dict(rules))
