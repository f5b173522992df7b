"""Where each delta load has got to."""

from dataclasses import asdict, astuple
from operator import itemgetter

from django.db.models import QuerySet

from etlapp.loads.models import LoadRequest, PointerMove, State
from etlapp.loads.requests.journal import storable
from etlapp.loads.requests.pointers.routes import OnRoute, Route
from etlapp.prepared import prepared
from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import earlier_names
from etlcore.sources.files.choosing.replaced_files import Replacement
from etlcore.sources.files.scope import FilePointer
from etlcore.sources.scope import DeltaPointer, Pointer

_EMPTY_FILES = FilePointer.key(lambda pointer: pointer.empty_files)
_REPLACEMENTS = FilePointer.key(lambda pointer: pointer.replacements)


def moves_in_force(route: Route) -> QuerySet[PointerMove]:
    """The moves since the last reset, without those of deleted requests."""
    moves, last_reset = _moves_on(route), _last_reset(*astuple(route))
    return moves.filter(pk__gt=last_reset[0]) if last_reset else moves


def _moves_on(route: Route) -> QuerySet[PointerMove]:
    return PointerMove.objects.filter(**route.filter()).exclude(request__state=State.DELETED)


@prepared
def _last_reset(*route: int | None) -> QuerySet[PointerMove, int]:
    resets = _moves_on(Route(*route)).filter(value__isnull=True)
    return resets.order_by("-pk").values_list("pk", flat=True)[:1]


def values(moves: QuerySet[PointerMove], flow: Flow, source: str) -> list[Pointer]:
    """Where they left the pointer. The last two, from which a delta may start, follow a renamed field."""
    found = [
        _as_undone(value, number) if state == State.UNDONE else value
        for value, state, number in moves.values_list("value", "request__state", "request")
        if value
    ]
    if found and DeltaPointer.of(found[-1]).field:
        found[-2:] = [_renamed(move, flow, source) for move in reversed(moves.order_by("-pk")[:2])]
    return found


def _as_undone(value: Pointer, number: int) -> Pointer:
    """Its files stay known, but count as having brought nothing."""
    if not (digests := [file.sha256 for file in FilePointer.of(value).files]):
        return value
    undo = LoadRequest.objects.filter(undoes=number, state=State.PUBLISHED).latest("pk")
    undone_ns = int(undo.started_at.timestamp() * 10**9)
    return value | FilePointer(label=value.label, empty_files=digests, undone_ns=undone_ns)


def _renamed(move: PointerMove, flow: Flow, source: str) -> Pointer:
    assert move.value
    assert move.request
    then = move.request.plan.flow.structure(move.request.source_name)
    names = {old.casefold(): new for new, old in earlier_names(then, flow.structure(source)).items()}
    field = DeltaPointer.of(move.value).field
    return move.value | DeltaPointer(label=move.value.label, field=names.get(field, field).casefold())


def history(request: LoadRequest) -> list[Pointer]:
    return values(_moves(request), request.plan.flow, request.source_name)


def current(request: LoadRequest) -> Pointer | None:
    return _moves(request).values_list("value", flat=True).last()


def reached(run: OnRoute) -> Pointer | None:
    """The load's pointer, even for a repeat, which starts before it."""
    return moves_in_force(Route.of(run)).values_list("value", flat=True).last()


def move(request: LoadRequest) -> None:
    """Call it in the transaction that turns the request green."""
    if request.load and (value := request.pointer_after):
        if empty := _empty_files(request):
            value |= FilePointer(label=value.label, empty_files=empty)
        moved = {"request": request, "value": value, "user": request.started_by}
        PointerMove.objects.create(**Route.of(request).filter(), **moved)


def _empty_files(request: LoadRequest) -> list[str]:
    """The digests of those that are known to have had no records."""
    files = FilePointer.of(request.pointer_after).files
    if not files or request.is_without_data:
        return []
    filled = set(request.contents.values_list("name", flat=True))
    if request.read and not filled:
        return []
    return [file.sha256 for file in files if kept_name(file.path) not in filled]


def kept_name(path: str) -> str:
    """The name under which a request keeps a file's content."""
    from etlcore.sources.files.source_file import file_name  # It loads Arrow, which most commands do without.

    return storable(file_name(path))


def empty_files(route: Route) -> set[str]:
    """Their digests. Such a file has brought nothing, so nothing is lost or doubled with it."""
    moves = PointerMove.objects.filter(**route.filter(), value__has_key=_EMPTY_FILES)
    return {digest for empty in moves.values_list(f"value__{_EMPTY_FILES}", flat=True) for digest in empty}


def note_replacement(number: int, replacement: Replacement) -> None:
    """With the move of the deleted request that had loaded the file, where it outlasts a reset too."""
    move = PointerMove.objects.get(request=number)
    assert move.value
    move.value = move.value.adding(FilePointer(label=move.value.label, replacements=[replacement]))
    move.save(update_fields=["value"])


def note_left_out(request: LoadRequest, left_out: list[Replacement]) -> None:
    """With the request that has their successors, as no deleted request has loaded them."""
    noted = [*request.left_out_files, *map(asdict, left_out)]
    LoadRequest.objects.filter(pk=request.pk).update(left_out_files=noted)


def replacements(route: Route) -> list[Replacement]:
    moves = PointerMove.objects.filter(**route.filter(), value__has_key=_REPLACEMENTS)
    leaving = route.requests().exclude(left_out_files=[])
    noted = [
        *leaving.values_list("pk", "left_out_files"),
        *moves.values_list("request", f"value__{_REPLACEMENTS}"),
    ]
    return [Replacement.parse(each) for _, own in sorted(noted, key=itemgetter(0)) for each in own]


def reset(route: Route, user: str) -> None:
    PointerMove.objects.create(**route.filter(), value=None, user=user)


def _moves(request: LoadRequest) -> QuerySet[PointerMove]:
    return moves_built_on(Route.of(request), request.repeats_id)


def moves_built_on(route: Route, repeats_id: int | None) -> QuerySet[PointerMove]:
    """A repeat builds only on those before the request that it repeats."""
    moves = moves_in_force(route)
    return moves.filter(request__lt=repeats_id) if repeats_id else moves
