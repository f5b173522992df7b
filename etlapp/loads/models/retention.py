from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import QuerySet

from etlapp.prepared import prepared

LEAST_DAYS, MOST_DAYS = 1, 36_500
_DAYS = [MinValueValidator(LEAST_DAYS), MaxValueValidator(MOST_DAYS)]


class Retention(models.Model):
    """How long housekeeping keeps things. There is one row."""

    package_days = models.PositiveIntegerField(
        "Days to keep staged packages",
        default=30,
        validators=_DAYS,
        help_text="After that, a message no longer shows its record, and a restart reads the source again.",
    )
    rollback_days = models.PositiveIntegerField(
        "Days to keep earlier versions of stores",
        default=90,
        validators=_DAYS,
        help_text="After that, a request can no longer be deleted from a standard store.",
    )
    message_days = models.PositiveIntegerField(
        "Days to keep messages",
        default=365,
        validators=_DAYS,
        help_text="A request keeps its counts, its first error and its decisions for good.",
    )
    last_run_at = models.DateTimeField(null=True, editable=False)

    def __str__(self) -> str:
        return "Retention"

    @classmethod
    def get(cls) -> "Retention":
        return next(iter(_stored()), None) or cls(pk=1)


@prepared
def _stored() -> QuerySet[Retention]:
    return Retention.objects.filter(pk=1)
