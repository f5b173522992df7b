from django.db import models

from etlapp.loads.models.requests import LoadRequest


class ReadContent(models.Model):
    """What recognises a file's records if they come again. It outlives the request's staged packages."""

    request = models.ForeignKey(LoadRequest, models.CASCADE, related_name="contents")
    columns = models.JSONField()  # Those of the source that went into the hashes.
    name = models.TextField(blank=True)
    records = models.BigIntegerField()
    digest = models.CharField(max_length=40)
    sample = models.JSONField(default=list)
    hash_files = models.JSONField(default=list)

    def __str__(self) -> str:
        return self.name or self.digest
