"""Taking a step: the definitions change and the values get in, in one transaction or not at all."""

from pathlib import Path

from etlapp.access import acting, audit
from etlapp.access.roles import Role
from etlapp.loads.locking import exclusive
from etlapp.loads.models import KnownColumns, LoadRequest, State
from etlapp.loads.requests import journal, lifecycle
from etlapp.loads.requests.deleting import rollback
from etlapp.loads.requests.deleting.cube_totals import scans_outside_lock
from etlapp.loads.requests.growth.steps import Growth, growth_of
from etlapp.loads.requests.holds.offers import remedies_of
from etlapp.loads.requests.pointers.actions import DeltaLoad
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.objects.single_settings import change_settings
from etlcore.errors import LoadlightError
from etlcore.remedies import Action
from etlcore.sources.files.formats.headers import folded
from etlcore.wider_types import COLUMN_RENAMED, NEW_MEANING, OPTIONAL_RENAMED


@scans_outside_lock
def take_step(number: int, action: Action, user: str, confirmed: str | None) -> LoadRequest:
    """Gives the request that loads the values. A modeller who is no operator changes only the definitions."""
    with exclusive(), locked_catalog():
        request = _still_offering(number, action)
        growth = growth_of(request, action)
        if confirmed not in (None, growth.token):
            raise rollback.UnconfirmedError(
                "Nothing was changed, as the step is no longer the one that you saw."
            )
        change_settings(growth.step.settings, user)
        if growth.step.settings:
            detail = f"{len(list(growth.step.changes.references()))} objects changed in one step"
            audit.record(
                audit.Action.ACTIVATION, user, f"{request} of {request.load_name}", detail, action.label
            )
        if not acting.holds(Role.OPERATOR):
            return request
        if growth.way == "run_again":
            return lifecycle.run_again(number, user, action.label)
        lifecycle.note_remedy(request, user, action.label)
        assert request.load is not None
        if growth.way == "repost":
            return lifecycle.repost(request.load.name, user)
        return _reload(request, request.load.name, growth, user) if growth.way else request


def ignore_columns(request: LoadRequest, user: str, label: str, headers: list[str]) -> None:
    acting.require(Role.MODELLER, f'That would change what the source "{request.source_name}" reports.')
    with exclusive():
        request = lifecycle.find_request(request.pk)
        gone = request.findings.filter(need__has_key="gone").first()
        defaults = {"headers": gone.need["first"] if gone else [], "since": request.pk}
        known, _ = KnownColumns.objects.get_or_create(source_id=request.source_id, defaults=defaults)
        known.headers = sorted({*known.headers, *map(folded, headers)})
        needs = request.findings.filter(need__has_key="gone").values_list("need", flat=True)
        for need in filter(None, needs):
            names = {folded(name) for name in need["names"] if name in headers}
            known.ruled_out[need["gone"]] = sorted({*known.ruled_out.get(need["gone"], ()), *names})
        known.save()
        journal.erase(request, message_id=COLUMN_RENAMED.id, number=COLUMN_RENAMED.number)
        holding = {"message_id": NEW_MEANING.id, "number__in": (NEW_MEANING.number, OPTIONAL_RENAMED.number)}
        if (
            request.state == State.HELD
            and request.findings.filter(**holding).exists()
            and acting.holds(Role.OPERATOR)
        ):
            journal.erase(request, **holding)
            lifecycle.choose(request.pk, user, label)
        else:
            lifecycle.note_remedy(request, user, label)


def _still_offering(number: int, action: Action) -> LoadRequest:
    request = lifecycle.find_request(number)
    if action not in remedies_of(request):
        raise LoadlightError(f"{request} is {request.state} by now, and no longer offers that.")
    return request


def _reload(request: LoadRequest, load: str, growth: Growth, user: str) -> LoadRequest:
    numbers = [each.pk for each in growth.deleted]
    if request.mode == "delta":
        new = DeltaLoad(load).repeat(user, numbers)
    else:
        if numbers:
            rollback.delete_request(request.pk, user, numbers, "Read again for a new column.")
        new = lifecycle.start_request(load, user, Path(request.file) if request.file else None)
    if numbers:
        LoadRequest.objects.filter(pk=request.pk).update(replaced_by=new)
    return new
