from datetime import timedelta
from functools import cached_property

from django.db import models
from django.utils import timezone

from etlapp.loads.models.requests import Light, LoadRequest
from etlapp.modeling.models import Definition, Version
from etlcore.definitions.chains import Chain


class RunState(models.TextChoices):
    RUNNING = "running"
    HELD = "held"  # Nothing runs, and a request is yellow.
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


class StepState(models.TextChoices):
    PENDING = "pending"
    RUNNING = "running"
    YELLOW = "yellow"
    GREEN = "green"
    RED = "red"
    SKIPPED = "skipped"


OPEN_RUNS = (RunState.RUNNING, RunState.HELD)
STEPS_UNDER_WAY = (StepState.RUNNING, StepState.YELLOW)
_LIGHTS: dict[str, Light] = {
    RunState.RUNNING: Light.RUNNING,
    RunState.HELD: Light.YELLOW,
    RunState.FINISHED: Light.GREEN,
}


class ChainRun(models.Model):
    """One run of a chain. Only `etlapp.automation.chains` changes it and its steps."""

    chain = models.ForeignKey(Definition, models.PROTECT, related_name="runs", db_index=False)
    version = models.ForeignKey(Version, models.PROTECT, related_name="+")
    state = models.CharField(max_length=10, choices=RunState, default=RunState.RUNNING, db_index=True)
    started_by = models.CharField(max_length=150)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["chain", "-id"])]

    def __str__(self) -> str:
        return f"Run {self.pk} of {self.chain.name}"

    @cached_property
    def spec(self) -> Chain:
        return Chain.model_validate(self.version.content)

    @property
    def light(self) -> Light:
        return _LIGHTS.get(self.state, Light.RED)

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_RUNS

    @property
    def duration(self) -> timedelta:
        return (self.ended_at or timezone.now()) - self.started_at


class StepRun(models.Model):
    run = models.ForeignKey(ChainRun, models.CASCADE, related_name="steps")
    name = models.CharField(max_length=200)
    is_activation = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=StepState, default=StepState.PENDING, db_index=True)
    note = models.TextField(blank=True)  # Why it is red or skipped, or had nothing to do.
    # The one whose end it waits for. An activation's job belongs to the last request that it activates.
    request = models.ForeignKey(LoadRequest, models.SET_NULL, null=True, related_name="+")
    requests = models.ManyToManyField(LoadRequest, related_name="chain_steps")  # Of all its attempts.
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def duration(self) -> timedelta | None:
        return (self.ended_at or timezone.now()) - self.started_at if self.started_at else None


class RunDecision(models.Model):
    class Action(models.TextChoices):
        CANCEL = "cancel", "Cancelled"
        RESUME = "resume", "Resumed"

    run = models.ForeignKey(ChainRun, models.CASCADE, related_name="decisions")
    action = models.CharField(max_length=10, choices=Action)
    user = models.CharField(max_length=150)
    made_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_action_display()} by {self.user}"
