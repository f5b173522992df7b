"""Why a request is held, and what it counted, over all its packages."""

from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from operator import add, attrgetter

from django.db.models import Min, Sum

from etlapp.loads.models import LoadMessage, LoadRequest
from etlapp.loads.requests.journal import IN_ORDER
from etlapp.loads.requests.packages import to_stack
from etlcore.messages import EXAMPLES, Finding, MessageKind

REJECTS_TO_REVIEW = MessageKind("W", "STACK", 20)


@dataclass(frozen=True)
class Reason:
    kind: MessageKind
    cause: str
    count: int
    examples: tuple[str, ...] = ()
    advice: str = ""

    @property
    def text(self) -> str:
        return f"{self.cause} {self.advice}".strip()


def reasons_of(request: LoadRequest) -> list[Reason]:
    """Warnings come first: rejected records lose nothing, as they wait in the error stack."""
    counted = findings_of(request, "W")
    reasons = []
    for kind, count in _warnings(request):
        found = [_from_finding(finding) for finding in counted if finding.kind == kind]
        reasons += found or _from_messages(request, kind, count)
    if request.settings.on_error == "review" and to_stack(request):
        reasons.append(_rejects(request))
    return reasons


def findings_of(request: LoadRequest, message_type: str) -> list[Finding]:
    rows = request.findings.filter(type=message_type).order_by(*IN_ORDER)
    cause = attrgetter("kind", "cause")
    in_groups = groupby(sorted((row.finding for row in rows), key=cause), key=cause)
    return [reduce(add, findings) for _, findings in in_groups]


def _warnings(request: LoadRequest) -> list[tuple[MessageKind, int]]:
    kinds = request.message_counts.filter(type="W").values_list("message_id", "number")
    totals = kinds.annotate(total=Sum("count"), first=Min("pk")).order_by("first")
    return [(MessageKind("W", message_id, number), total) for message_id, number, total, _ in totals]


def _from_finding(finding: Finding) -> Reason:
    return Reason(finding.kind, finding.summary, finding.count, finding.examples[:EXAMPLES], finding.advice)


def _from_messages(request: LoadRequest, kind: MessageKind, count: int) -> list[Reason]:
    kept = request.messages.filter(type="W", message_id=kind.id, number=kind.number).order_by(*IN_ORDER)
    texts = list(dict.fromkeys(map(_with_line, kept[:EXAMPLES])))
    if not texts:  # Housekeeping has removed them.
        return []
    cause = texts[0] if count == 1 else f"{texts[0]} ({count:,} such messages)"
    return [Reason(kind, cause, count, tuple(texts[1:]))]


def _rejects(request: LoadRequest) -> Reason:
    cause = f"{request.rejected:,} of {request.read:,} records were rejected."
    errors = request.messages.filter(type="E").order_by(*IN_ORDER)[:EXAMPLES]
    advice = "Setting it green puts them in the error stack, and publishes the rest."
    return Reason(REJECTS_TO_REVIEW, cause, request.rejected, tuple(map(_with_line, errors)), advice)


def _with_line(message: LoadMessage) -> str:
    return f"File line {message.line:,}: {message.text}" if message.line else message.text
