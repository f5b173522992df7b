from decimal import Decimal

from django.db import models

from etlapp.loads.models.packages import DataPackage
from etlapp.loads.models.requests import LoadRequest
from etlcore.messages import Finding, MessageKind


class Phase(models.TextChoices):
    EXTRACTION = "extraction"
    PACKAGE = "package"
    PUBLICATION = "publication"  # The verdict on the whole request, and its activation.


class OfMessageKind(models.Model):
    phase = models.CharField(max_length=12, choices=Phase)
    type = models.CharField(max_length=1)
    message_id = models.CharField(max_length=20)
    number = models.SmallIntegerField()

    class Meta:
        abstract = True


class LoadMessage(OfMessageKind):
    """One of the first 1,000 messages of its kind in a request."""

    request = models.ForeignKey(LoadRequest, models.CASCADE, related_name="messages", db_index=False)
    package = models.ForeignKey(DataPackage, models.CASCADE, null=True, related_name="messages")
    step = models.SmallIntegerField(null=True)  # Index into the package's steps.
    text = models.TextField()
    record = models.IntegerField(null=True)
    line = models.BigIntegerField(null=True)
    field = models.TextField(blank=True)
    value = models.TextField(blank=True)
    routine = models.TextField(blank=True)  # Where the code stands in the plan, as keys joined by "/".
    code_line = models.IntegerField(null=True)
    remedies = models.JSONField(null=True)

    class Meta:
        indexes = [models.Index(fields=["request", "message_id", "number", "type"])]

    def __str__(self) -> str:
        return self.text


class MessageCount(OfMessageKind):
    """How many messages of a kind one package or phase sent, kept or not."""

    request = models.ForeignKey(LoadRequest, models.CASCADE, related_name="message_counts", db_index=False)
    package = models.ForeignKey(DataPackage, models.CASCADE, null=True, related_name="message_counts")
    count = models.BigIntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["request", "message_id", "number", "type"]),
            models.Index(fields=["message_id", "number", "request"]),
        ]

    def __str__(self) -> str:
        return f"{self.count} of {self.type} {self.message_id} {self.number:03}"


class LoadFinding(OfMessageKind):
    """What one package or phase counted for one cause. Unlike messages, all of them are kept."""

    request = models.ForeignKey(LoadRequest, models.CASCADE, related_name="findings")
    package = models.ForeignKey(DataPackage, models.CASCADE, null=True, related_name="findings")
    cause = models.TextField()
    count = models.BigIntegerField()
    unit = models.CharField(max_length=50)
    examples = models.JSONField(default=list)
    difference = models.TextField(blank=True)  # A decimal of any length.
    advice = models.TextField(blank=True)
    need = models.JSONField(null=True)  # An outgrown field's also has the id of its object's definition.

    def __str__(self) -> str:
        return self.finding.summary

    @property
    def finding(self) -> Finding:
        kind = MessageKind(self.type, self.message_id, self.number)
        difference = Decimal(self.difference) if self.difference else None
        return Finding(kind, self.cause, self.count, self.unit, tuple(self.examples), difference, self.advice)
