from etlapp.loads import journal, packages, states
from etlapp.loads.models import DataPackage, Job, Light, LoadRequest, Phase
from etlcore.messages import Message


def fail_job(job: Job, message: Message) -> None:
    """Turns red what the job was working on. Call it inside `exclusive`, with the job's row deleted."""
    request = LoadRequest.objects.get(pk=job.request_id)
    if job.kind == Job.Kind.ACTIVATE:
        # The requests stay loaded, and can be activated once the cause is gone.
        journal.note(request, Phase.PUBLICATION, message)
        return
    if job.package_id is None:
        states.fail(request, Phase.EXTRACTION if job.kind == Job.Kind.EXTRACT else Phase.PUBLICATION, message)
        return
    package = request.packages.get(pk=job.package_id)
    package.state, package.light = DataPackage.State.FAILED, Light.RED
    journal.note(request, Phase.PACKAGE, message, package)
    packages.end(request, package, package.counts)
    states.advance(request)
