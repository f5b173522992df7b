from django.db import models

from etlapp.loads.models.counted import Counted
from etlapp.loads.models.requests import Light, LoadRequest


class DataPackage(Counted):
    class State(models.TextChoices):
        STAGED = "staged"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        ABORTED = "aborted"
        SKIPPED = "skipped"  # The request stopped before this package was through.

    request = models.ForeignKey(LoadRequest, models.CASCADE, related_name="packages")
    number = models.IntegerField()
    state = models.CharField(max_length=10, choices=State, default=State.STAGED)
    light = models.CharField(
        max_length=10, choices=Light, default=Light.RUNNING, blank=True
    )  # None if skipped.
    staged = models.JSONField()  # A DataFile.
    result = models.JSONField(null=True)  # A ResultFile.
    rejects = models.JSONField(null=True)  # A DataFile of the rejected records with their causes.
    # Where records wait behind rejected ones: the "result" without them, their "rejects" and their "rows".
    # The result also lacks the "spared" rows, whose keys have moved to another source, and those that
    # are "kept_out" after an undo or a removal.
    held_back = models.JSONField(null=True)
    lookups = models.JSONField(null=True)  # LookupFiles of the keys that it looked up. None if not known.
    relates = models.CharField(max_length=10, blank=True)  # As its PackageOutcome says.
    steps = models.JSONField(default=list)  # name, transformation, records_in, records_out, seconds.
    printed = models.TextField(blank=True)  # What its routines printed.
    worker = models.CharField(max_length=300, blank=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["request", "number"], name="one_package_of_a_number")]

    def __str__(self) -> str:
        return f"Package {self.number}"

    @property
    def delivered(self) -> dict | None:
        return self.held_back["result"] if self.held_back else self.result

    @property
    def has_ended(self) -> bool:
        return self.state not in (self.State.STAGED, self.State.RUNNING)
