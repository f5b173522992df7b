from django.db import models
from django.utils import timezone

from etlapp.loads.models.requests import LoadRequest, State
from etlapp.modeling.models import Definition


class StackQuerySet(models.QuerySet["StackEntry"]):
    def waiting(self) -> "StackQuerySet":
        return self.filter(taken_by=None, is_discarded=False).exclude(request__state=State.DELETED)


class StackEntry(models.Model):
    """A rejected record as it was read. Ids rise in the order of requests and of their records."""

    load = models.ForeignKey(Definition, models.PROTECT, related_name="stack_entries")
    request = models.ForeignKey(LoadRequest, models.PROTECT, related_name="stack_entries")
    position = models.BigIntegerField()
    values = models.TextField()  # JSON of the fields' texts. PostgreSQL's own type takes no NUL.
    notation = models.TextField(blank=True)
    defect = models.TextField(blank=True)  # Why the row could not be split. A correction clears it.
    file = models.TextField(blank=True)
    line = models.BigIntegerField(null=True)

    message_id = models.CharField(max_length=20)
    number = models.SmallIntegerField()
    text = models.TextField()
    field = models.TextField(blank=True)
    value = models.TextField(blank=True)

    # The repost that loaded it, or the full load that superseded it.
    taken_by = models.ForeignKey(LoadRequest, models.PROTECT, null=True, related_name="taken_entries")
    is_discarded = models.BooleanField(default=False)

    objects = StackQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["load", "taken_by", "is_discarded"])]

    def __str__(self) -> str:
        return f"Entry {self.pk}"


class StackChange(models.Model):
    """Who corrected or discarded an entry."""

    entry = models.ForeignKey(StackEntry, models.CASCADE, related_name="changes")
    user = models.CharField(max_length=150)
    field = models.TextField(blank=True)  # Empty for a discard.
    before = models.TextField(blank=True)
    after = models.TextField(blank=True)
    reason = models.TextField(blank=True)
    made_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.user} corrected {self.field}" if self.field else f"{self.user} discarded it"
