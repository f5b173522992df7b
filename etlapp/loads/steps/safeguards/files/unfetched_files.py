"""The file of a delta or a repost has only some records, so it never replaces a file or is replaced."""

from pathlib import Path

from etlapp.loads.models import LoadRequest, State
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.deleting.outbound import written_to
from etlcore.destinations.files.paths import filled, placeholders_in
from etlcore.destinations.files.receipt import FileReceipt
from etlcore.destinations.files.spec import FileDestination
from etlcore.messages import Message, MessageError, MessageKind
from etlcore.remedies import Setting

FILE_NOT_FETCHED = MessageKind("E", "DESTINATION", 21)

_PARTIAL = ("delta", REPOST)


def require_free_path(request: LoadRequest, spec: FileDestination) -> None:
    path = filled(spec.path, request.pk, request.load_name, request.started_at)
    if not _has_content(path):
        return
    if "request" in placeholders_in(spec.path):
        if request.mode in _PARTIAL:
            cause = "is there already, though the path has {request}: it may be from before a restore"
            _refuse(request, f"{path} {cause}. Fetch it and move it away, then restart the request.")
        return
    writers = LoadRequest.objects.filter(written_to(str(path)), state=State.PUBLISHED)
    if (last := writers.order_by("pk").last()) and _would_lose(request, last):
        suffix = Path(spec.path).suffix
        numbered = f"{spec.path.removesuffix(suffix)}-{{request}}{suffix}"
        _refuse(
            request,
            f"{path} still holds the records of request {last.pk}, which this {request.mode} request would "
            'replace. Put {request} in the destination\'s "path", so that each request has its own file. '
            "Or move the file away once it has been read, and restart the request.",
            Setting(f"Write {Path(numbered).name}", ("destinations", request.target.name, "path"), numbered),
        )


def _has_content(path: Path) -> bool:
    try:
        return path.is_file() and path.stat().st_size > 0
    except OSError:  # Writing will name the cause.
        return False


def _would_lose(request: LoadRequest, last: LoadRequest) -> bool:
    if last.receipt and not last.receipt.rows and FileReceipt.of(last.receipt).is_untouched:
        return False
    # A full load brings the records of its own repost again.
    return request.mode in _PARTIAL or (last.mode in _PARTIAL and last.load_id != request.load_id)


def _refuse(request: LoadRequest, text: str, *remedies: Setting) -> None:
    message = Message(FILE_NOT_FETCHED, f"Destination {request.target.name}: {text}", remedies=remedies)
    raise MessageError(message)
