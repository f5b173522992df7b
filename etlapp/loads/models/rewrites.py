from django.db import models

from etlapp.loads.models.requests import LoadRequest


class Rewrite(models.Model):
    """What an earlier request stands for, once a repair or a snapshot has replaced some or all of its rows.

    The newest counts, among those made by green requests. One made by its own request has only `removed`.
    """

    made_by = models.ForeignKey(LoadRequest, models.CASCADE, related_name="rewrites_made")
    request = models.ForeignKey(LoadRequest, models.CASCADE, related_name="rewrites")
    # Outputs: its rows, and then its deletions. None once a newer one is past the retention.
    outputs = models.JSONField(default=list, null=True)
    # Outputs with its rows that were removed or undone, and with its reversals of such rows.
    removed = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"Request {self.request_id} as of request {self.made_by_id}"
