from django.db import models
from django.db.models import QuerySet
from django.utils import timezone

from etlapp.modeling.models import Definition
from etlapp.prepared import prepared


class StoreVersion(models.Model):
    """A store's files after an activation. A store's newest row is its present.

    Rows are only added, in the order of their ids, so one id names a moment across all stores.
    """

    store = models.ForeignKey(Definition, models.PROTECT, related_name="store_versions", db_index=False)
    state = models.JSONField(null=True)  # A StoreState. None once it is past the retention.
    changes = models.JSONField(null=True)  # This activation's part of the change log.
    new = models.BigIntegerField(default=0)
    changed = models.BigIntegerField(default=0)
    deleted = models.BigIntegerField(default=0)
    is_undone = models.BooleanField(
        default=False
    )  # Its requests were deleted. A later row says what remains.
    # Rows of earlier requests have left an append store or a cube, or have been replaced there.
    is_edit = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["store", "-id"])]

    def __str__(self) -> str:
        return f"{self.store.name} at {self.pk}"

    @classmethod
    def present_id(cls) -> int:
        return next(iter(_last_id()), 0)


@prepared
def _last_id() -> QuerySet[StoreVersion, int]:
    return StoreVersion.objects.order_by("-pk").values_list("pk", flat=True)[:1]
