"""A request as commands print it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from django.db.models import F, Min, QuerySet, Sum

from etlapp.loads.models import Light, LoadMessage, LoadRequest, MessageCount, State
from etlapp.loads.repairs.wording import described, outcome_of
from etlapp.loads.requests.holds.offers import offers_of
from etlapp.loads.requests.holds.reasons import reasons_of
from etlapp.loads.requests.journal import IN_ORDER
from etlapp.prepared import prepared
from etlcore.definitions.loads import Selection

_MESSAGE_KEYS = ("type", "number", "text", "record", "line", "field", "routine", "code_line")


def as_data(request: LoadRequest) -> dict[str, Any]:
    return details(request) | {"messages": messages_as_data(request.messages.order_by(*IN_ORDER))}


def summary(request: LoadRequest) -> dict[str, Any]:
    has_moved, undo = request.light != Light.RED or request.state == State.UNDONE, request.undo
    moves_to = request.pointer_after if has_moved else None
    return {
        "request": request.pk,
        "load": request.load_name,
        "source": "" if request.is_loadless_repair else request.source_name,
        "target": request.target.name,
        "mode": request.shown_mode,
        "light": request.state if request.state == State.UNDONE else request.light.value,
        "state": request.state,
        "technical_light": request.technical_light,
        "waits_for": request.waits_for_id,
        "pointer_before": request.pointer_before and request.pointer_before.label,
        "pointer_after": moves_to and moves_to.label,
        "started_at": request.started_at.isoformat(),
        "started_by": request.started_by,
        "seconds": round(request.duration.total_seconds(), 3),
        "packages": request.package_count,
        "packages_ended": request.packages_ended,
        "records": asdict(request.counts),
        "merged": request.merged,
        "lookup_misses": request.lookup_misses,
        "first_error": request.first_error,
        "selection": {
            name: [Selection.model_validate(line).model_dump() for line in own]
            for name, own in request.selection.items()
        },
        "reason": request.reason,
        "undoes": request.undoes_id,
        "undone_by": undo and undo.pk,
    }


def details(request: LoadRequest) -> dict[str, Any]:
    return summary(request) | {
        "decisions": [
            {"action": made.action, "user": made.user, "reason": made.reason, "at": made.made_at.isoformat()}
            for made in request.decisions.all()
        ],
        "message_counts": _message_counts(request),
        "holds": _holds(request),
        "remedies": list(map(str, offers_of(request))),
    }


def as_text(request: LoadRequest, most_of_a_kind: int | None = None) -> str:
    data = as_data(request)
    lines = [
        f"{request}: undone"
        if request.state == State.UNDONE
        else f"{request}: {data['light']}, {data['state']}",
        f"{_work_of(request)}, {data['seconds']:.1f} s",
        *([f"Where {described(request.selection)}"] if request.selection else []),
        *([f"Reason: {request.reason}"] if request.reason else []),
        *_holds_as_text(data["holds"]),
        *([] if request.is_loadless_repair else [counts_as_text(data["records"]), *_totals_as_text(request)]),
        *([outcome_of(request)] if request.is_repair and request.state == State.PUBLISHED else []),
        *(f"{made}: {made.reason}" if made.reason else str(made) for made in request.decisions.all()),
    ]
    return "\n".join(
        [*lines, *messages_as_text(data, most_of_a_kind), *_remedies(data), *_next_steps(request)]
    )


def _work_of(request: LoadRequest) -> str:
    target = request.target.name
    if request.is_loadless_repair:
        return (
            f"Undo of request {request.undoes_id} in {target}"
            if request.undoes_id
            else f"Removal from {target}"
        )
    work = "Rebuild of" if request.is_rebuild else "Load"
    return f"{work} {request.load_name}: {request.source_name} -> {target}"


def counts_as_text(records: dict[str, int]) -> str:
    return "Records: " + ", ".join(f"{count:,} {name}" for name, count in records.items())


def messages_as_text(data: Mapping[str, Any], most_of_a_kind: int | None) -> list[str]:
    lines: list[str] = []
    for kind in data["message_counts"]:
        of_kind = [message for message in data["messages"] if _kind(message) == _kind(kind)][:most_of_a_kind]
        lines += (f"  {_kind(message)}  {_place(message)}{message['text']}" for message in of_kind)
        if kind["count"] > len(of_kind):
            lines.append(f"  {_kind(kind)}  ... and {kind['count'] - len(of_kind):,} more")
    return lines


def _holds(request: LoadRequest) -> list[dict[str, Any]]:
    return [
        {"id": reason.kind.id, "number": reason.kind.number, "count": reason.count}
        | {"cause": reason.cause, "examples": list(reason.examples), "advice": reason.advice}
        for reason in (reasons_of(request) if request.state == State.HELD else ())
    ]


def _holds_as_text(holds: list[dict[str, Any]]) -> list[str]:
    lines = []
    for hold in holds:
        lines += [f"Held: {hold['cause']}", *(f"  - {example}" for example in hold["examples"])]
        lines += [f"  {hold['advice']}"] if hold["advice"] else []
    return lines


def _totals_as_text(request: LoadRequest) -> list[str]:
    if request.merged is None or request.lookup_misses is None:
        return []
    return [f"Merged records: {request.merged:,}. Lookup misses: {request.lookup_misses:,}."]


def _remedies(data: dict[str, Any]) -> list[str]:
    command = f"loadlight remedy {data['request']}"
    return [f"{label}: {command} {number}" for number, label in enumerate(data["remedies"], 1)]


def _message_counts(request: LoadRequest) -> list[dict[str, Any]]:
    return [
        {"type": kind["type"], "id": kind["message_id"], "number": kind["number"], "count": kind["total"]}
        for kind in _totals_by_kind(request.pk)
    ]


@prepared
def _totals_by_kind(number: int) -> QuerySet[MessageCount, Any]:
    kinds = MessageCount.objects.filter(request=number).values("type", "message_id", "number")
    return kinds.annotate(total=Sum("count"), first=Min("pk")).order_by("first")


def messages_as_data(messages: QuerySet[LoadMessage]) -> list[dict[str, Any]]:
    return [
        {"id": message.message_id, "package": message.package_number}
        | {key: getattr(message, key) for key in _MESSAGE_KEYS}
        for message in messages.annotate(package_number=F("package__number"))
    ]


def _kind(message: dict[str, Any]) -> str:
    return f"{message['type']} {message['id']} {message['number']:03}"


def _place(message: dict[str, Any]) -> str:
    parts = [f"{key} {message[key]}" for key in ("line", "package", "record") if message[key]]
    return ", ".join(parts).capitalize() + ": " if parts else ""


def _next_steps(request: LoadRequest) -> list[str]:
    if request.state == State.HELD:
        return [
            f'Nothing is published yet. Decide with: loadlight decide {request.pk} green|red --reason "..."'
        ]
    if request.state == State.LOADED:
        return [f"It becomes visible with: loadlight activate {request.target.name}"]
    if request.waits_for_id:
        return [f"It waits for request {request.waits_for_id}, which publishes into the same target first."]
    if request.is_in_doubt:
        return [f"Find out whether it is in the target with: loadlight restart {request.pk}"]
    if undo := request.undo:
        return [f"{undo} has taken it out of the target: {undo.reason}"]
    if request.is_repair and request.light == Light.RED and not request.receipt:
        return [
            "It has changed nothing in the target." if request.state != State.DELETED else "It is taken back."
        ]
    return ["Nothing of it is in the target."] if request.light == Light.RED and not request.receipt else []
