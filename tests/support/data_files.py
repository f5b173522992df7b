"""The data files of the test process's home, which its tests use one after another."""

from django.conf import settings

from etlapp.loads.models import LoadRequest


def data_files():
    """Without those of earlier tests' requests: a cancelled package may still be writing its result."""
    first = LoadRequest.objects.earliest("pk").pk
    earlier = {("requests", str(number)) for number in range(1, first)}
    files = (path for path in settings.DATA_ROOT.rglob("*") if path.is_file())
    return {path for path in files if path.relative_to(settings.DATA_ROOT).parts[:2] not in earlier}
