from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from etlapp.modeling.catalog import active_flow
from etlapp.modeling.drafts import Draft
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.objects import naming
from etlapp.modeling.transformations.editing import Workbench
from etlapp.ui.editing.choices import structure_choices
from etlapp.ui.links import page_of
from etlapp.workbench.views.transformations.page import press
from etlcore.checks.names import MAX_NAME_LENGTH
from etlcore.definitions.flow import Flow, Reference
from etlcore.definitions.transformations import Transformation
from etlcore.errors import LoadlightError


class TransformationForm(forms.Form):
    source = forms.ChoiceField(widget=forms.Select({"autofocus": True}))
    target = forms.ChoiceField(help_text="Only active objects are offered.")
    name = forms.CharField(
        max_length=MAX_NAME_LENGTH, required=False, help_text="If you give none, it is SOURCE_to_TARGET."
    )
    proposes = forms.BooleanField(
        label="Propose rules for the fields that match", required=False, initial=True
    )

    def offer(self, flow: Flow) -> None:
        kinds = {
            "source": ("sources", "infosources", "stores"),
            "target": ("stores", "infosources", "destinations"),
        }
        for end, offered in kinds.items():
            self.fields[end].choices = [("", "Choose one"), *structure_choices(flow, *offered)]  # type: ignore[attr-defined]


def new_transformation(request: HttpRequest) -> HttpResponse:
    form = TransformationForm(request.POST if request.method == "POST" else None, initial=request.GET.dict())
    if not form.is_bound:
        form.offer(active_flow())
    else:
        try:
            with locked_catalog():
                form.offer(flow := active_flow())
                if form.is_valid():
                    return redirect(page_of(_create(request, form, flow)))
        except LoadlightError as error:
            form.add_error(None, str(error))
    return render(request, "workbench/transformations/new.html", {"form": form})


def _create(request: HttpRequest, form: TransformationForm, flow: Flow) -> Reference:
    source, target = form.cleaned_data["source"], form.cleaned_data["target"]
    if source == target:
        raise LoadlightError(f'"{target}" would feed itself. Choose another target.')
    if source in flow.infosources and target in flow.infosources:
        raise LoadlightError("A load passes through one InfoSource at most. Choose a store as the target.")
    reference = Reference("transformations", form.cleaned_data["name"] or f"{source}_to_{target}")
    draft = Draft(Transformation(source=source, target=target))
    definition = naming.create(reference, draft, request.user.get_username())
    if form.cleaned_data["proposes"]:
        press(request, Workbench(definition, draft, flow), "rules")
    return reference
