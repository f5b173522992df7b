from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from filelock import FileLock


@contextmanager
def files_standing_still() -> Iterator[None]:
    """No data file is removed meanwhile, as whatever removes one takes this lock."""
    with FileLock(settings.HOME / "housekeeping.lock"):
        yield
