from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from etlapp.ui.graphs.chains import draw_chain
from etlapp.workbench.forms.chains import StepsField
from etlcore.definitions.chains import Chain


@require_POST
def preview(request: HttpRequest) -> HttpResponse:
    """The graph of the steps as they stand in the form, saved or not."""
    try:
        chain = Chain(steps=StepsField().clean(request.POST.get("steps")))
    except ValidationError as error:
        return render(request, "workbench/chain_preview.html", {"hint": error.messages[0]})
    return render(request, "workbench/chain_preview.html", {"drawing": draw_chain(chain)})
