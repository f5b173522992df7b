from django.db import models


class RoutineCode(models.Model):
    """The draft of one routine. Activation freezes its text into its transformation's version."""

    class Kind(models.TextChoices):
        GLOBAL_PART = "global_part", "Global part"
        START = "start_routine", "Start routine"
        END = "end_routine", "End routine"
        EXPERT = "expert_routine", "Expert routine"

    class Language(models.TextChoices):
        PYTHON = "python", "Python"
        SQL = "sql", "SQL"

    kind = models.CharField(max_length=20, choices=Kind)
    language = models.CharField(max_length=10, choices=Language, default=Language.PYTHON)
    code = models.TextField()

    class Meta:
        abstract = True
