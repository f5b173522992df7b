from django.db import models
from django.utils import timezone


class Instruction(models.Model):
    """What the team wants done when a message of this id and number comes."""

    message_id = models.CharField(max_length=20)
    number = models.SmallIntegerField()
    text = models.TextField()
    edited_by = models.CharField(max_length=150)
    edited_at = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "loadlight_monitor"  # Its table and its migrations are there.
        constraints = [
            models.UniqueConstraint(fields=["message_id", "number"], name="one_instruction_for_a_message")
        ]

    def __str__(self) -> str:
        return f"{self.message_id} {self.number:03}"
