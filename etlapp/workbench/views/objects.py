"""The lists and forms of the objects that one form edits whole."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from etlapp.ui.editing import object_pages
from etlapp.ui.editing.object_form import ObjectForm
from etlapp.workbench.forms.chains import ChainForm
from etlapp.workbench.forms.conversions import ConversionForm
from etlapp.workbench.forms.destinations.destination import DestinationForm
from etlapp.workbench.forms.infoobjects import InfoObjectForm
from etlapp.workbench.forms.loads import LoadForm
from etlapp.workbench.forms.meanings import MeaningForm
from etlapp.workbench.forms.rules.completions import builtin_conversions, formula_words
from etlapp.workbench.forms.sources.source import SourceForm
from etlapp.workbench.forms.targets import InfoSourceForm, StoreForm

FORMS: dict[str, type[ObjectForm]] = {
    "chains": ChainForm,
    "conversions": ConversionForm,
    "destinations": DestinationForm,
    "infoobjects": InfoObjectForm,
    "infosources": InfoSourceForm,
    "loads": LoadForm,
    "meanings": MeaningForm,
    "sources": SourceForm,
    "stores": StoreForm,
}


def object_list(request: HttpRequest, kind: str) -> HttpResponse:
    context = object_pages.list_context(kind, FORMS[kind])
    if kind == "conversions":
        context["builtin"] = builtin_conversions()
    return render(request, [f"workbench/{kind}/list.html", "ui/objects/list.html"], context)


def object_page(request: HttpRequest, kind: str, name: str | None = None) -> HttpResponse:
    template = f"workbench/forms/{kind}.html"
    return object_pages.edit(
        request, kind, name, FORMS[kind], template, lambda flow: {"formula_words": formula_words(flow, None)}
    )
