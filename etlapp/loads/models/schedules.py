from django.db import models

from etlapp.loads.models.chains import ChainRun
from etlapp.loads.models.requests import LoadRequest
from etlapp.modeling.models import Definition, Version
from etlcore.definitions.schedules import Schedule


class Timetable(models.Model):
    """Where the schedule of a load or chain stands. The schedule itself is part of its definition."""

    definition = models.OneToOneField(Definition, models.CASCADE, related_name="timetable")
    version = models.ForeignKey(Version, models.CASCADE, null=True, related_name="+")  # The last one read.
    cron = models.TextField(blank=True)
    time_zone = models.CharField(max_length=100, blank=True)
    next_at = models.DateTimeField(null=True, db_index=True)  # None while paused, or with no schedule.
    paused_by = models.CharField(max_length=150, blank=True)
    paused_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Schedule of {self.definition.name}"

    @property
    def schedule(self) -> Schedule | None:
        return Schedule(cron=self.cron, time_zone=self.time_zone) if self.cron else None


class MissedTimes(models.Model):
    """Scheduled times in a row at which nothing started, for one reason."""

    timetable = models.ForeignKey(Timetable, models.CASCADE, related_name="missed")
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()
    count = models.IntegerField()
    reason = models.TextField()
    is_ongoing = models.BooleanField(default=True)  # Nothing has started since.
    # What made up for them.
    request = models.ForeignKey(LoadRequest, models.SET_NULL, null=True, related_name="+")
    run = models.ForeignKey(ChainRun, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.reason
