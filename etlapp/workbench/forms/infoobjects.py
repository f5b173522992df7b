from typing import Any

from django import forms

from etlapp.ui.editing.choices import TypeField, offer
from etlapp.ui.editing.object_form import ObjectForm
from etlcore.definitions.fields import InfoObject
from etlcore.formulas.checks import conversion_names


class InfoObjectForm(ObjectForm):
    purpose = "An InfoObject defines a field once, for all the sources and stores that name it."
    icon = "shapes"
    columns = ("Label", "Type", "Conversion routine", "Meaning", "Master data")
    name_help = 'A field uses it as "infoobject: name".'

    label = forms.CharField(required=False)
    type = TypeField(help_text="char(n), numc(n), dec(p,s), text, int, float, date, time, timestamp or bool.")
    conversion = forms.ChoiceField(label="Conversion routine", required=False)
    meaning = forms.ChoiceField(required=False)
    master_data = forms.ChoiceField(
        required=False, help_text="The other fields of this store are the navigation attributes."
    )
    compound = forms.CharField(
        label="Compounded to",
        required=False,
        help_text="The InfoObjects that precede this one in that store's key, with commas between them.",
    )
    currency = forms.CharField(label="Currency field", required=False)
    unit = forms.CharField(label="Unit field", required=False)
    key_figure = forms.NullBooleanField(
        widget=forms.Select(choices=[("", "If it is a number outside the key"), (True, "Yes"), (False, "No")])
    )
    column = forms.CharField(
        label="Header in files", required=False, help_text="If it differs from the field's name."
    )

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        offer(self, "conversion", conversion_names(self.flow), "None")
        offer(self, "meaning", sorted(self.flow.meanings), "None")
        offer(self, "master_data", sorted(self.flow.stores), "None")

    @staticmethod
    def summary(spec: InfoObject) -> tuple[str, ...]:
        return spec.label, spec.type, spec.conversion, spec.meaning, spec.master_data

    def initial_from(self, spec: InfoObject) -> dict[str, Any]:
        return dict(spec) | {"compound": ", ".join(spec.compound)}

    def clean_compound(self) -> list[str]:
        return self.cleaned_data["compound"].replace(",", " ").split()

    def result(self) -> InfoObject:
        return InfoObject(**{key: self.cleaned_data[key] for key in InfoObject.model_fields})
