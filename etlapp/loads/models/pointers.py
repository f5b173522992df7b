from django.db import models
from django.utils import timezone

from etlapp.loads.models.requests import LoadRequest
from etlapp.loads.models.stored import PointerField
from etlapp.modeling.models import Definition


class PointerMove(models.Model):
    """A load's pointer is where its last move left it. A deleted request's move no longer counts."""

    load = models.ForeignKey(Definition, models.PROTECT, related_name="pointer_moves")
    # A pointer says nothing about another source or target that the load is given later.
    source = models.ForeignKey(Definition, models.PROTECT, null=True, related_name="+")
    target = models.ForeignKey(Definition, models.PROTECT, null=True, related_name="+")
    request = models.OneToOneField(LoadRequest, models.PROTECT, null=True, related_name="pointer_move")
    value = PointerField(null=True)  # None after a reset: the next delta is an init.
    user = models.CharField(max_length=150)
    moved_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.value.label if self.value else "reset"
