from django.db import models
from django.utils import timezone

from etlapp.loads.models.requests import LoadRequest, State
from etlapp.modeling.models import Definition


class StackQuerySet(models.QuerySet["StackEntry"]):
    def waiting(self) -> "StackQuerySet":
        return self.filter(taken_by=None, is_discarded=False).exclude(
            request__state__in=(State.DELETED, State.UNDONE)
        )


class StackEntry(models.Model):
    """A rejected source record. Its request gives its route, and the definitions that it was read with."""

    load = models.ForeignKey(Definition, models.PROTECT, related_name="stack_entries")
    request = models.ForeignKey(LoadRequest, models.PROTECT, related_name="stack_entries")  # Read it last.
    position = models.BigIntegerField()
    # Rises with request and position within a load's stack. It is the record's position in a repost.
    sequence = models.BigIntegerField(default=0)
    # JSON of the fields' texts, under the names of the request's plan. PostgreSQL's own type takes no NUL.
    values = models.TextField()
    original = models.TextField(blank=True)  # The values as they were read, once they have been corrected.
    notation = models.TextField(blank=True, null=True)  # noqa: DJ001 - only a file has one, which may be blank
    defect = models.TextField(blank=True)  # Why the row is no record, until that has been mended.
    file = models.TextField(blank=True)
    line = models.BigIntegerField(null=True)

    message_id = models.CharField(max_length=20)
    number = models.SmallIntegerField()
    text = models.TextField()
    field = models.TextField(blank=True)
    value = models.TextField(blank=True)

    # The repost that loaded it, or the request that superseded it.
    taken_by = models.ForeignKey(LoadRequest, models.PROTECT, null=True, related_name="taken_entries")
    is_discarded = models.BooleanField(default=False)

    objects = StackQuerySet.as_manager()

    class Meta:
        ordering = ["sequence", "id"]
        indexes = [
            models.Index(fields=["load", "taken_by", "is_discarded"]),
            models.Index(fields=["load", "sequence"]),
        ]

    def __str__(self) -> str:
        return f"Entry {self.pk}"


class EarlierReading(models.Model):
    """Where an entry stood until a later request met its record again. Deleting that one takes it back."""

    entry = models.ForeignKey(StackEntry, models.CASCADE, related_name="earlier_readings")
    request = models.ForeignKey(LoadRequest, models.PROTECT, related_name="earlier_readings")
    position = models.BigIntegerField()
    sequence = models.BigIntegerField()
    file = models.TextField(blank=True)
    line = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        return f"Entry {self.entry_id} in request {self.request_id}"


class Restatement(models.Model):
    """The later writes that a repost applies again after its own records, so that they stay."""

    request = models.OneToOneField(LoadRequest, models.CASCADE, related_name="+")
    files = models.JSONField()  # ResultFiles.
    writes = models.JSONField()

    def __str__(self) -> str:
        return f"Later writes of request {self.request_id}"


class StackChange(models.Model):
    """Who corrected, confirmed or discarded an entry."""

    entry = models.ForeignKey(StackEntry, models.CASCADE, related_name="changes")
    user = models.CharField(max_length=150)
    field = models.TextField(blank=True)  # Empty for a confirmation and a discard.
    before = models.TextField(blank=True)
    after = models.TextField(blank=True)
    reason = models.TextField(blank=True)  # Only a discard has one.
    made_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        if self.field:
            return f"{self.user} corrected {self.field}"
        return f"{self.user} {'discarded' if self.reason else 'confirmed'} it"
