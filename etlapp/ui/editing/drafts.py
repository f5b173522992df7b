"""What the editors say when a draft is activated, or has changed behind the page."""

from collections.abc import Sequence

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest

from etlapp.loads.outdated.activations import marked_by
from etlapp.loads.outdated.status import OutOfDate
from etlapp.modeling.activation import Activation
from etlapp.modeling.kinds import describe
from etlapp.modeling.models import Definition
from etlcore.definitions.flow import Reference
from etlcore.errors import LoadlightError

_WARNINGS_SHOWN = 5


def announce(request: HttpRequest, activation: Activation) -> None:
    versions = [
        f"{describe(each.definition.reference)}, version {each.number}" for each in activation.changed
    ]
    messages.success(request, f"Activated {' and '.join(versions)}." if versions else "Nothing has changed.")
    activated = {each.definition.reference for each in activation.changed}
    # An object's own warnings are on its page. Those about others would go unseen.
    for warning in [each for each in activation.warnings if each.path[:2] not in activated][:_WARNINGS_SHOWN]:
        subject = describe(Reference(*map(str, warning.path[:2])))
        messages.warning(request, f"In the {subject}: {warning.text}")
    # Finding them may read data, for which the catalog must not stay locked.
    transaction.on_commit(lambda: announce_outdated(request, marked_by(activation.changed)), robust=True)


def announce_outdated(request: HttpRequest, marks: Sequence[OutOfDate]) -> None:
    for mark in marks[:_WARNINGS_SHOWN]:
        remedy = f"The rows in {mark.target} stay as they are until you rebuild the load on its page."
        messages.warning(request, f"The load {mark.load} is out of date. {mark.summary} {remedy}")
    if more := marks[_WARNINGS_SHOWN:]:
        messages.warning(request, f"Also out of date: {', '.join(mark.load for mark in more)}.")


def refuse_if_unseen(request: HttpRequest, definition: Definition) -> None:
    if request.POST.get("revision") != str(definition.revision):
        raise LoadlightError(
            f"Nothing was done: {definition.edited_by} has changed this since the page was shown. "
            "Look it over and try again."
        )
