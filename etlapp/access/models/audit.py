from django.db import models
from django.utils import timezone


class AuditEvent(models.Model):
    """It names its user and subject in text, so that it outlives both. Nothing changes or removes it."""

    class Action(models.TextChoices):
        ACTIVATION = "activation"
        DECISION = "decision"
        DELETION = "deletion"
        CORRECTION = "correction"
        DISCARD = "discard"
        POINTER = "pointer"
        REPAIR = "repair"
        USER = "user"
        TOKEN = "token"
        LOGIN = "login"
        EXPORT = "export"
        SETTING = "setting"

    class Way(models.TextChoices):
        PAGE = "page"
        API = "api", "API"
        COMMAND = "command"

    at = models.DateTimeField(default=timezone.now, db_index=True)
    user = models.CharField(max_length=150, db_index=True)
    way = models.CharField(max_length=10, choices=Way)
    action = models.CharField(max_length=20, choices=Action)
    subject = models.TextField()
    detail = models.TextField()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.subject}: {self.detail}"
