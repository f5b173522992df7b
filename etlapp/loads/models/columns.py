from django.db import models

from etlapp.modeling.models import Definition


class KnownColumns(models.Model):
    """The columns of a file source that no field takes, and that are no news."""

    source = models.OneToOneField(Definition, models.CASCADE, related_name="+")
    headers = models.JSONField(default=list)  # Folded. Those of its first file, and those ignored since.
    since = models.BigIntegerField()  # The request that read that file. Of earlier ones nothing is known.

    def __str__(self) -> str:
        return ", ".join(self.headers)
