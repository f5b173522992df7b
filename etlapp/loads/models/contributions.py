from django.db import models

from etlapp.loads.models.requests import LoadRequest


class Contributions(models.Model):
    """What the records of a delta from a store have given to its target.

    A record's newest entry counts, among those of its load's green requests. So a request only adds files,
    and deleting it brings the earlier entries back into force.
    """

    request = models.OneToOneField(LoadRequest, models.CASCADE, related_name="contributions")
    # It also holds what counts of the requests from this number on. 0 stands for all earlier ones.
    since = models.BigIntegerField()
    files = models.JSONField(default=list)  # ContributionFiles.
    lookups = models.JSONField(default=list)  # LookupFiles.
    relates = models.CharField(max_length=10, blank=True)  # The widest of its packages'.
    # Its records have been reworked for all changes of looked-up stores up to this StoreVersion id.
    followed_to = models.BigIntegerField()
    is_uniform = models.BooleanField(default=True)  # No change of definitions has altered them meanwhile.
    # Computed afterwards, as the request had booked nothing itself or kept no contributions.
    is_recomputed = models.BooleanField(default=False)
    differing_keys = models.BigIntegerField(default=0)  # Between what was recomputed and the target.

    class Meta:
        indexes = [
            models.Index(
                fields=["request"], condition=models.Q(differing_keys__gt=0), name="differing_contributions"
            )
        ]

    def __str__(self) -> str:
        return f"Contributions of request {self.request_id}"
