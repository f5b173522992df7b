from etlapp.loads.jobs.dispatch import enqueue
from etlapp.loads.locking import needs_exclusive
from etlapp.loads.models import DataPackage, Job, Light, LoadRequest, Phase
from etlapp.loads.requests import journal, packages, states
from etlcore.destinations.receipts import OUTCOME_UNKNOWN
from etlcore.messages import Message


@needs_exclusive
def fail_job(job: Job, message: Message) -> None:
    """Turns red what the job was working on. The job's row has been deleted."""
    request = LoadRequest.objects.get(pk=job.request_id)
    if job.kind == Job.Kind.ACTIVATE:
        # The requests stay loaded, and can be activated once the cause is gone.
        journal.note(request, Phase.PUBLICATION, message)
        return
    if request.is_committing:
        _fail_commit(job, request, message)
        return
    if job.package_id is None:
        states.fail(request, Phase.EXTRACTION if job.kind == Job.Kind.EXTRACT else Phase.PUBLICATION, message)
        return
    package = request.packages.get(pk=job.package_id)
    package.state, package.light = DataPackage.State.FAILED, Light.RED
    journal.note(request, Phase.PACKAGE, message, package)
    packages.end(request, package, package.counts)
    states.advance(request)


def _fail_commit(job: Job, request: LoadRequest, message: Message) -> None:
    """Its data may be in its destination all the same, so a worker looks before the request turns red."""
    if job.kind != Job.Kind.CONFIRM:
        journal.note(request, Phase.PUBLICATION, message)
        enqueue(request, Job.Kind.CONFIRM)
        return
    text = (
        f'It is unknown whether the data of this request is in "{request.target.name}": it was being '
        "committed, and the destination could not be asked how that ended. Restart the request to find out; "
        f"nothing is written twice. Until then no other request goes there. {message.text}"
    )
    states.fail(request, Phase.PUBLICATION, Message(OUTCOME_UNKNOWN, text))
