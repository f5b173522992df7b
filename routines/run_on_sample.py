"""Running the code in the editor on the sample, saved or not."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from etlapp.loads.dryruns.samples import starting
from etlapp.loads.jobs import workers
from etlapp.ui.editing.samples import asked_sample
from etlapp.ui.finding import open_workbench
from etlapp.ui.problems import shown
from etlcore.errors import LoadlightError
from routines.routine_form import RoutineForm
from routines.views import slot_of


@require_POST
def run_on_sample(request: HttpRequest, name: str, kind: str) -> HttpResponse:
    bench = open_workbench(name)
    slot = slot_of(request, bench, kind)
    context: dict[str, Any] = {"url": request.get_full_path()}
    try:
        form = RoutineForm(request.POST, bench, slot)
        if not form.is_valid():
            raise LoadlightError(
                "The editor holds no code that could be run."
                if "code" in form.errors
                else "Reload the page: the fields have changed."
            )
        edited, sample = form.result(), asked_sample(request, bench)
        path = slot.paths(edited)[0]
        if problems := starting.blocking_problems(edited, slot):
            context["problems"] = shown(problems, bench.definition.reference, {path: "id_code"}, here=path)
        elif sample.is_being_taken:
            context |= {"is_waiting": True, "lacks_workers": not workers.alive()}
        elif sample.taken:
            context["task"] = starting.run_on_sample(edited, slot, sample.taken, request.user.get_username())
        else:
            raise LoadlightError(f"There is no sample to run it on. {sample.error}")
    except LoadlightError as error:
        context["refusal"] = str(error)
    return render(request, "routines/trial.html", context)
