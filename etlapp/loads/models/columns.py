from django.db import models

from etlapp.modeling.models import Definition


class KnownColumns(models.Model):
    """The columns of a file source that no field takes, and that are no news."""

    source = models.OneToOneField(Definition, models.CASCADE, related_name="+")
    headers = models.JSONField(default=list)  # Folded. Those of its first file, and those ignored since.
    since = models.BigIntegerField()  # The request that read that file. Of earlier ones nothing is known.
    # These two have folded columns, by optional field.
    beside = models.JSONField(default=dict)  # Those of the files that had the field's own.
    ruled_out = models.JSONField(default=dict)  # Those that someone has said are not the field's.

    def __str__(self) -> str:
        return ", ".join(self.headers)
