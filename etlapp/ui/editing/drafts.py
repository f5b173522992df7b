"""What the editors say when a draft is activated, or has changed behind the page."""

from django.contrib import messages
from django.http import HttpRequest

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


def refuse_if_unseen(request: HttpRequest, definition: Definition) -> None:
    if request.POST.get("revision") != str(definition.revision):
        raise LoadlightError(
            f"Nothing was done: {definition.edited_by} has changed this since the page was shown. "
            "Look it over and try again."
        )
