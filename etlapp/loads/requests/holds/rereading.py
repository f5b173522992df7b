"""The remedies that delete requests or read everything again. `outlooks` has said that they may."""

from etlapp.access import acting
from etlapp.access.roles import Role
from etlapp.loads.locking import exclusive, needs_exclusive
from etlapp.loads.models import Light, LoadRequest, State
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.deleting import rollback
from etlapp.loads.requests.holds.corrections import Named, corrections, outdated_versions
from etlapp.loads.requests.holds.outlooks import Outlook, is_held_for
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.actions import DeltaLoad
from etlapp.loads.steps.safeguards.files.corrected_files import KEYS_LEFT
from etlapp.loads.steps.safeguards.files.file_versions import replaced_versions
from etlapp.loads.steps.safeguards.row_choices import UNDONE
from etlapp.modeling.objects.single_settings import change_setting
from etlcore.sources.files.choosing.replaced_files import Replacement


@needs_exclusive
def make_way(request: LoadRequest, user: str, label: str, outlook: Outlook) -> None:
    """The request must run again in the same transaction, so that a refusal deletes nothing."""
    numbers = {each.pk for each in outlook.deleted}
    if request.state == State.HELD and request.mode == "delta":
        lifecycle.decide(request.pk, Light.RED, user, label)  # Or it would go with the earlier deltas.
    elif request.state == State.HELD:
        lifecycle.choose(request.pk, user, label)
    left, reason = set(numbers), f"Replaced by request {request.pk}."
    while left:
        left -= set(rollback.delete_request(min(left), user, numbers, reason, outlook.keeps_later_deltas))
    LoadRequest.objects.filter(pk__in=numbers).update(replaced_by=request)


def read_again(request: LoadRequest, user: str, label: str, choices: dict[str, str] | None = None) -> None:
    """`choices` answers in advance what it would ask about rows.

    What was chosen for the rows of deleted requests stays, as it is those requests that were wrong.
    """
    kept = {cause: choice for cause, choice in request.row_choices.items() if cause == UNDONE.cause}
    with exclusive():
        lifecycle.run_again(request.pk, user, label, reads_source=True)
        LoadRequest.objects.filter(pk=request.pk).update(row_choices=kept | (choices or {}))


def replace_files(request: LoadRequest, user: str, label: str, named: Named = ()) -> None:
    """A replaced file may stay where the source looks, and must not be read again."""
    with exclusive():
        for (number, old), new in corrections(request, request.replaced.all(), named).items():
            if old.path != new.path:
                positions.note_replacement(number, Replacement(old, new))
        read_again(request, user, label)


def leave_out_versions(request: LoadRequest, user: str, label: str) -> None:
    with exclusive():
        positions.note_left_out(request, outdated_versions(request))
        read_again(request, user, label)


def retire_versions(request: LoadRequest) -> None:
    """If the files that it corrects were read again, the rows that it takes back would return."""
    if is_held_for(request, KEYS_LEFT):
        positions.note_left_out(request, replaced_versions(request))


def start_anew(request: LoadRequest, user: str, label: str, choices: dict[str, str] | None = None) -> None:
    with exclusive():
        retire_versions(request)
        DeltaLoad(request.load_name).reset_for(request, user)
        LoadRequest.objects.filter(pk=request.pk).update(repeats=None)
        read_again(request, user, label, choices)


def sum_and_reload(request: LoadRequest, user: str, label: str, fields: list[str]) -> None:
    name = request.settings.transformation[-1]
    acting.require(Role.MODELLER, f'That would change the transformation "{name}".')
    is_expert = request.plan.flow.transformations[name].expert_routine
    for field in fields:
        keys = ("expert_aggregation", field) if is_expert else ("rules", field, "aggregation")
        change_setting(("transformations", name, *keys), "sum", user)
    start_anew(request, user, label)


def replace_request(request: LoadRequest, user: str, label: str, earlier: int) -> None:
    if lifecycle.find_request(request.pk).light == Light.RED:  # Or it has gone on by itself.
        lifecycle.run_again(request.pk, user, label)
