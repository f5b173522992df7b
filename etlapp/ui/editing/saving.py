"""The answer to a form that saves by htmx, so that its editors keep their cursor and their undo history."""

from dataclasses import dataclass, field

from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import trigger_client_event

from etlapp.modeling.conflicts import StaleError
from etlapp.modeling.models import Definition
from etlapp.ui.problems import ShownProblem
from etlcore.errors import LoadlightError


@dataclass
class Feedback:
    base: str  # The fingerprint of the saved text that the form stands on.
    problems: list[ShownProblem] = field(default_factory=list)
    is_saved: bool = False
    note: str = ""
    refusals: list[str] = field(default_factory=list)
    stale: StaleError | None = None

    def refuse(self, error: LoadlightError) -> None:
        if isinstance(error, StaleError):
            self.stale = error
        else:
            self.refusals.append(str(error))

    def refuse_form(self, form: BaseForm) -> None:
        for name, errors in form.errors.items():
            label = f"{form[name].label}: " if name in form.fields else ""
            self.refusals += [f"Not saved. {label}{error}" for error in errors]


def base_of(request: HttpRequest) -> str:
    """After a refusal, the button that overwrites sends the fingerprint of what the difference showed."""
    return request.POST.get("overwrite") or request.POST.get("base", "")


def answer(request: HttpRequest, definition: Definition | None, feedback: Feedback) -> HttpResponse:
    response = render(request, "ui/drafts/saved.html", {"definition": definition, "feedback": feedback})
    return tell_saved(response) if feedback.is_saved else response


def tell_saved(response: HttpResponse, ticked: list[str] | None = None) -> HttpResponse:
    return trigger_client_event(response, "saved", {"ticked": ticked or []})
