"""The sample that a page asks for."""

from contextlib import nullcontext

from django.http import HttpRequest

from etlapp.loads import uploads
from etlapp.loads.dryruns.samples import kept
from etlapp.modeling.transformations.editing import Workbench
from etlcore.dryruns.simulation.plans import origin_of


def asker(request: HttpRequest) -> tuple[str, bool]:
    """The user, and whether what has failed may be tried again. A poll must not, or it would never end."""
    return request.user.get_username(), "poll" not in request.POST and "record" not in request.POST


def asked_sample(request: HttpRequest, bench: Workbench) -> kept.Sample:
    flow, source = bench.active, origin_of(bench.flow, bench.name)
    (user, may_retry), upload = asker(request), request.FILES.get("file")
    if upload or "refresh" in request.POST:
        with uploads.kept(upload) if upload else nullcontext() as path:
            return kept.take_sample(flow, source, user, path)
    return kept.ensure_sample(flow, source, user) if may_retry else kept.find_sample(flow, source)
