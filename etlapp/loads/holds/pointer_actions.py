"""The remedies for a pointer, or a load's keys, that no longer fit the source."""

from pathlib import Path

from django.db.models import QuerySet

from etlapp.access import acting
from etlapp.access.roles import Role
from etlapp.loads import lifecycle, rollback
from etlapp.loads.deltas import DeltaLoad
from etlapp.loads.locking import exclusive
from etlapp.loads.models import Light, LoadRequest, State
from etlapp.loads.work.late_files import files_in
from etlapp.modeling.single_settings import change_setting
from etlcore.errors import LoadlightError
from etlcore.remedies import RELOAD, REPLACE_FILES, START_ANEW


def choose_for_rows(request: LoadRequest, user: str, cause: str, choice: str) -> None:
    remedy = f"{choice.capitalize()} the keys that the source no longer delivers"
    lifecycle.choose(request.pk, user, remedy, row_choices=request.row_choices | {cause: choice})


def remove_earlier_rows(request: LoadRequest, user: str) -> None:
    lifecycle.choose(request.pk, user, "Remove the rows from before the key grew", replaced_rows=[])


def read_again(request: LoadRequest, user: str) -> None:
    lifecycle.run_again(request.pk, user, "Read the source again", reads_source=True)


def start_anew(request: LoadRequest, user: str) -> None:
    with exclusive():
        DeltaLoad(request.load_name).reset_for(request, user)
        LoadRequest.objects.filter(pk=request.pk).update(repeats=None)
        lifecycle.run_again(request.pk, user, START_ANEW.label, reads_source=True)


def reload(request: LoadRequest, user: str) -> None:
    if first := _published(request).first():
        _delete_from(first, request, user, RELOAD.label)
    start_anew(lifecycle.find_request(request.pk), user)


def sum_and_reload(request: LoadRequest, user: str, fields: list[str]) -> None:
    """A field may begin to sum only while its store is empty, so the setting comes after the deletion."""
    name = request.settings.transformation[-1]
    acting.require(Role.MODELLER, f'That would change the transformation "{name}".')
    if missing := [path for each in _published(request) for path in _paths(each) if not Path(path).exists()]:
        raise LoadlightError(f"All files would be loaded again, but {missing[0]} is gone. Put it back first.")
    if first := _published(request).first():
        _delete_from(first, request, user, RELOAD.label)
    is_expert = request.plan.flow.transformations[name].expert_routine
    for field in fields:
        keys = ("expert_aggregation", field) if is_expert else ("rules", field, "aggregation")
        change_setting(("transformations", name, *keys), "sum", user)
    start_anew(lifecycle.find_request(request.pk), user)


def replace_files(request: LoadRequest, user: str) -> None:
    """The delta goes back to before it last loaded any of this request's files."""
    loaded = {each: _paths(each) for each in _published(request).filter(mode="delta")}
    last_loads = {path: each for each, paths in loaded.items() for path in paths}
    if earlier := [last_loads[path] for path in _paths(request) if path in last_loads]:
        first = min(earlier, key=lambda each: each.pk)
        again = (path for each, paths in loaded.items() if each.pk >= first.pk for path in paths)
        if missing := [path for path in again if not Path(path).exists()]:
            raise LoadlightError(
                f"The files since request {first.pk} would be loaded again, but {missing[0]} is gone. "
                "Put them back first."
            )
        _delete_from(first, request, user, REPLACE_FILES.label)
    lifecycle.run_again(request.pk, user, REPLACE_FILES.label, reads_source=True)


def _published(request: LoadRequest) -> QuerySet[LoadRequest]:
    own = LoadRequest.objects.filter(load=request.load, target=request.target_id)
    return own.filter(state__in=Light.GREEN.states).order_by("pk")


def _paths(request: LoadRequest) -> list[str]:
    return [file.path for file in files_in(request.bounds)]


def _delete_from(first: LoadRequest, request: LoadRequest, user: str, remedy: str) -> None:
    """Refused, with the list, if requests of other loads would go too."""
    going = rollback.preview(first.pk)
    if others := [each for each in going if each.request.load_id != request.load_id]:
        listed = "".join(f"\n  {each}." for each in others)
        raise LoadlightError(f"Delete request {first.pk} on its page, as these go with it:{listed}")
    if request.state == State.HELD:
        lifecycle.decide(request.pk, Light.RED, user, remedy)
    confirmed = [each.request.pk for each in going]
    rollback.delete_request(first.pk, user, confirmed, f"Read again by request {request.pk}.")
