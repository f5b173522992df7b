"""Writing a request's messages. Call these inside the transaction that commits what they describe."""

from collections.abc import Iterator

from django.db.models import QuerySet, Sum

from etlapp.loads.models import DataPackage, LoadFinding, LoadMessage, LoadRequest, MessageCount, Phase
from etlapp.modeling.models import Definition
from etlapp.prepared import prepared
from etlcore.definitions.flow import STRUCTURE_KINDS
from etlcore.messages import (
    EXAMPLES,
    KEPT_OF_EACH_KIND,
    LOOKUP_MISSED,
    RECORDS_MERGED,
    Finding,
    Message,
    MessageKind,
    MessageLog,
)
from etlcore.remedies import Remedy, Setting, remedy_content

IN_ORDER = ("phase", "package__number", "pk")  # The phases happen to sort in the order in which they run.
_TOTALS = {RECORDS_MERGED: "merged", LOOKUP_MISSED: "lookup_misses"}


def record(request: LoadRequest, phase: Phase, log: MessageLog, package: DataPackage | None = None) -> None:
    place = {"request": request, "phase": phase, "package": package}
    for kind, count in log.counts.items():
        room, is_full = _room(request, kind, count, package)
        MessageCount.objects.create(**place, **_columns(kind), count=count)
        kept = [message for message in log.kept if message.kind == kind][:room]
        LoadMessage.objects.bulk_create(
            LoadMessage(**place, **_message_columns(message), remedies=remedies)
            for message, remedies in zip(kept, _new_remedies(kept), strict=True)
        )
        if kept and is_full:
            _drop_surplus(request, kind)
    LoadFinding.objects.bulk_create(
        LoadFinding(**place, **_finding_columns(f)) for f in log.findings.values()
    )
    for finding in log.findings.values():
        if total := _TOTALS.get(finding.kind):
            setattr(request, total, (getattr(request, total) or 0) + finding.count)
            request.save(update_fields=[total])
    if log.has("E"):
        _note_first_error(request)


def note(request: LoadRequest, phase: Phase, message: Message, package: DataPackage | None = None) -> None:
    log = MessageLog()
    log.add(message)
    record(request, phase, log, package)


def erase(request: LoadRequest, **filters: object) -> None:
    request.messages.filter(**filters).delete()
    request.message_counts.filter(**filters).delete()
    if request.findings.filter(**filters).delete()[0]:
        for kind, total in _TOTALS.items():
            setattr(request, total, _total(request.findings.filter(**_columns(kind))))
        request.save(update_fields=_TOTALS.values())
    _note_first_error(request)


def storable(text: str) -> str:
    """PostgreSQL takes no NUL, and no database takes half a surrogate pair."""
    return text.replace("\0", "\N{SYMBOL FOR NULL}").encode(errors="replace").decode()


def _room(
    request: LoadRequest, kind: MessageKind, count: int, package: DataPackage | None
) -> tuple[int, bool]:
    """How many may be kept, given that packages end in any order, and whether that displaces others."""
    own = request.pk, kind.type, storable(kind.id), int(kind.number)
    total = sum(_counted(*own, None))
    earlier = sum(_counted(*own, package.number)) if package and total else total
    return max(0, KEPT_OF_EACH_KIND - earlier), total + count > KEPT_OF_EACH_KIND


@prepared
def _counted(
    request_id: int, type: str, message_id: str, number: int, last_package: int | None
) -> QuerySet[MessageCount, int]:
    """How many of a kind it has, in one row or none."""
    counts = MessageCount.objects.filter(request=request_id, type=type, message_id=message_id, number=number)
    if last_package is not None:
        counts = counts.exclude(package__number__gt=last_package)
    return counts.order_by().values("request").annotate(total=Sum("count")).values_list("total", flat=True)


def _total(findings: QuerySet[LoadFinding]) -> int:
    return findings.aggregate(total=Sum("count"))["total"] or 0


def _drop_surplus(request: LoadRequest, kind: MessageKind) -> None:
    messages = request.messages.filter(**_columns(kind))
    messages.filter(pk__in=messages.order_by(*IN_ORDER).values("pk")[KEPT_OF_EACH_KIND:]).delete()


def _note_first_error(request: LoadRequest) -> None:
    request.first_error = next(iter(_first_error(request.pk)), "")
    request.save(update_fields=["first_error"])


@prepared
def _first_error(number: int) -> QuerySet[LoadMessage, str]:
    errors = LoadMessage.objects.filter(request=number, type="E").order_by(*IN_ORDER)
    return errors.values_list("text", flat=True)[:1]


def _columns(kind: MessageKind) -> dict[str, object]:
    return {"type": kind.type, "message_id": storable(kind.id), "number": kind.number}


def _message_columns(message: Message) -> dict[str, object]:
    texts = {name: storable(getattr(message, name)) for name in ("text", "field", "value", "routine")}
    places = {name: getattr(message, name) for name in ("step", "record", "line", "code_line")}
    return _columns(message.kind) | texts | places


def _finding_columns(finding: Finding) -> dict[str, object]:
    return _columns(finding.kind) | {
        "cause": storable(finding.cause),
        "count": finding.count,
        "unit": finding.unit,
        "examples": [storable(example) for example in finding.examples[:EXAMPLES]],
        "difference": "" if finding.difference is None else str(finding.difference),
        "advice": storable(finding.advice),
        "need": _stored_need(finding.need),
    }


def _stored_need(need: dict | None) -> dict | None:
    """It follows its object through a renaming."""
    if need is None or "structure" not in need:
        return need
    named = Definition.objects.filter(kind__in=STRUCTURE_KINDS, name=need["structure"], active__isnull=False)
    return need | {"definition": named.values_list("pk", flat=True).first()}


def _new_remedies(messages: list[Message]) -> Iterator[list[dict] | None]:
    """For each message, those that no earlier one offers."""
    offered: list[Remedy] = []
    for message in messages:
        new = [remedy for remedy in message.remedies if remedy not in offered]
        offered += new
        yield list(map(_stored, new)) or None


def _stored(remedy: Remedy) -> dict:
    content = remedy_content(remedy) | {"label": storable(remedy.label)}
    if isinstance(remedy, Setting):
        named = Definition.objects.filter(kind=remedy.path[0], name=remedy.path[1])
        content["definition"] = named.values_list("pk", flat=True).first()
    return content
