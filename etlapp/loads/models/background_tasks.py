from datetime import timedelta

from django.db import models
from django.utils import timezone

from etlapp.modeling.models.fields import OrderedJSONField


class BackgroundTask(models.Model):
    """Work that a person waits for and that changes no store. It ends with a result or with an error."""

    kind = models.CharField(max_length=30)
    subject = models.CharField(max_length=200, blank=True)  # What a page finds it by, such as a load's name.
    arguments = OrderedJSONField(default=dict)
    progress = models.TextField(blank=True)
    result = OrderedJSONField(null=True)
    error = models.TextField(blank=True)

    user = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True)  # When a message last went out for it.
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True, db_index=True)

    lease_until = models.DateTimeField(null=True)
    host = models.CharField(max_length=255, blank=True)
    pid = models.IntegerField(null=True)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["kind", "subject"])]

    def __str__(self) -> str:
        return f"{self.kind} task {self.pk}"

    @property
    def is_open(self) -> bool:
        return self.ended_at is None

    @property
    def duration(self) -> timedelta:
        return (self.ended_at or timezone.now()) - (self.started_at or self.created_at)

    @property
    def folder(self) -> str:
        """For its scratch files, under the storage's root."""
        return f"tmp/task-{self.pk}"
