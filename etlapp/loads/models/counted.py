from dataclasses import asdict

from django.db import models

from etlcore.counts import Counts

COUNT_FIELDS = list(asdict(Counts()))


class Counted(models.Model):
    """A balance that holds at every moment, as a staged record is unprocessed until its package ends."""

    read = models.BigIntegerField(default=0)
    added = models.BigIntegerField(default=0)
    filtered = models.BigIntegerField(default=0)
    rejected = models.BigIntegerField(default=0)
    written = models.BigIntegerField(default=0)
    unprocessed = models.BigIntegerField(default=0)

    class Meta:
        abstract = True

    @property
    def counts(self) -> Counts:
        return Counts(*(getattr(self, name) for name in COUNT_FIELDS))

    @counts.setter
    def counts(self, counts: Counts) -> None:
        for name, value in asdict(counts).items():
            setattr(self, name, value)
