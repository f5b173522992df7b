from django.db import models
from django.utils import timezone

from etlapp.loads.models.requests import Plan
from etlapp.modeling.models import Definition


class KeptHistory(models.Model):
    """A person has accepted the rows of a load that was out of date. A route's newest row counts."""

    load = models.ForeignKey(Definition, models.PROTECT, related_name="+")
    source = models.ForeignKey(Definition, models.PROTECT, related_name="+")
    target = models.ForeignKey(Definition, models.PROTECT, related_name="+")
    # The requests up to this number count as if they had run this plan, and seen the stores at that moment.
    last_request = models.BigIntegerField()
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="+")
    stores_as_of = models.BigIntegerField()
    last_contributions = models.BigIntegerField()  # The differences that those up to this id have found.
    has_other_definitions = models.BooleanField()  # False if only looked-up values had changed.
    user = models.CharField(max_length=150)
    reason = models.TextField()
    kept_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"History up to request {self.last_request}, kept by {self.user}"


class LoadStatus(models.Model):
    """Whether a load was out of date when it was last asked. It can be worked out again at any time."""

    load = models.OneToOneField(Definition, models.CASCADE, primary_key=True, related_name="+")
    # It holds while its definitions and requests have this digest, and these stores have no later version.
    stamp = models.CharField(max_length=64)
    watched = models.JSONField(default=list)
    stores_as_of = models.BigIntegerField(default=0)
    reasons = models.JSONField(default=list)  # Each has its cause and its sentence.
    since = models.DateTimeField(null=True)
    answers = models.JSONField(default=dict)  # To the questions that took long, for the next time.

    def __str__(self) -> str:
        return f"Status of load {self.load_id}"
