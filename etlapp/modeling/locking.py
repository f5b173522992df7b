from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F

from etlapp.held_locks import HeldLock
from etlapp.modeling.models import CatalogLock

_held = HeldLock("locked_catalog")

needs_locked_catalog = _held.required


@contextmanager
def locked_catalog() -> Iterator[None]:
    """A transaction during which nobody else edits, activates or deletes a definition."""
    with transaction.atomic():
        CatalogLock.objects.get_or_create(pk=1)
        CatalogLock.objects.filter(pk=1).update(changes=F("changes") + 1)
        with _held.noted():
            yield
