"""When a request's extraction and publication ran."""

from django.utils import timezone

from etlapp.loads.locking import needs_exclusive
from etlapp.loads.models import Job, LoadRequest, Phase

_PHASES: dict[str, Phase] = {Job.Kind.EXTRACT: Phase.EXTRACTION, Job.Kind.PUBLISH: Phase.PUBLICATION}


@needs_exclusive
def start(job: Job) -> None:
    if phase := _PHASES.get(job.kind):
        times = {f"{phase}_started_at": timezone.now(), f"{phase}_ended_at": None}
        LoadRequest.objects.filter(pk=job.request_id).update(**times)


@needs_exclusive
def stop(request: LoadRequest) -> None:
    """Ends whichever is under way. The caller saves the request."""
    if request.extraction_started_at and not request.extraction_ended_at:
        request.extraction_ended_at = timezone.now()
    if request.publication_started_at and not request.publication_ended_at:
        request.publication_ended_at = timezone.now()
