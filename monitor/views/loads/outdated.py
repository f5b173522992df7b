"""A load that is out of date: its card, and keeping its history."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from etlapp.loads.outdated import keeping
from etlapp.loads.outdated.active import Active
from etlapp.loads.outdated.status import out_of_date
from etlapp.ui.finding import active_or_404
from etlapp.ui.refusals import refusals_shown

_TYPED_REASON = "reason for keeping"


def outdated_context(request: HttpRequest, name: str) -> dict[str, Any]:
    active = Active()
    typed_for, typed = request.session.pop(_TYPED_REASON, ("", ""))
    return {
        "outdated": out_of_date([name], active).get(name),
        "kept": keeping.kept_in_force(active.load(name).route),
        "typed_reason": typed if typed_for == name else "",
    }


@require_POST
def keep(request: HttpRequest, name: str) -> HttpResponse:
    active_or_404("loads", name)
    reason = request.POST.get("reason", "")
    request.session[_TYPED_REASON] = name, reason  # A refusal must not lose it.
    with refusals_shown(request):
        cleared = keeping.keep(name, request.user.get_username(), reason, request.POST.get("seen", ""))
        del request.session[_TYPED_REASON]
        messages.success(request, keeping.outcome_of(name, cleared))
    return redirect("monitor:load", name)
