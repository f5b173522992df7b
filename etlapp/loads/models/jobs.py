from django.db import models
from django.utils import timezone

from etlapp.loads.models.packages import DataPackage
from etlapp.loads.models.requests import LoadRequest


class Worker(models.Model):
    """A Celery worker that has reported in."""

    host = models.CharField(max_length=255)
    pid = models.IntegerField()
    slots = models.IntegerField()
    seen_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}"


class Job(models.Model):
    """Work that waits or runs. The row goes when the work is committed or no longer wanted."""

    class Kind(models.TextChoices):
        EXTRACT = "extract"
        PACKAGE = "package"
        PUBLISH = "publish"
        ACTIVATE = "activate"  # Its request, and the loaded ones before it.
        CONFIRM = "verify"  # Whether a destination committed, after its answer was lost.

    request = models.ForeignKey(LoadRequest, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=10, choices=Kind)
    package = models.OneToOneField(DataPackage, models.CASCADE, null=True, related_name="job")
    sent_at = models.DateTimeField(null=True)  # When a message last went out for it.
    attempt = models.IntegerField(default=0)
    crashes = models.IntegerField(default=0)
    lease_until = models.DateTimeField(null=True)  # Set while a worker holds it.
    host = models.CharField(max_length=255, blank=True)
    pid = models.IntegerField(null=True)

    def __str__(self) -> str:
        return f"{self.kind} job {self.pk}, attempt {self.attempt}"
