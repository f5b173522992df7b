from typing import Any

from django import forms

from etlapp.ui.editing.code_field import CodeField
from etlapp.ui.editing.object_form import ObjectForm
from etlcore.definitions.conversions import Conversion, ConversionStep
from etlcore.routines.catalog import TEMPLATES

_DIRECTIONS = ("input", "output")
_WAYS = [("formula", "A formula over the text VALUE"), ("routine", "A Python routine")]


def _formula() -> CodeField:
    return CodeField("formula", lines=3, label="Formula", initial="VALUE", required=False)


def _routine() -> CodeField:
    return CodeField("python", label="Routine", initial=TEMPLATES["convert"], required=False)


class ConversionForm(ObjectForm):
    purpose = "A conversion routine turns a value as people write it into the form that is stored, and back."
    icon = "arrow-right-left"
    columns = ("Label", "In", "Out")
    name_help = "Formulas call it as NAME_IN and NAME_OUT."
    editors = {(direction, way): f"{direction}_{way}" for direction in _DIRECTIONS for way, _ in _WAYS}

    label = forms.CharField(required=False)
    input_way = forms.ChoiceField(label="Written as", choices=_WAYS)
    input_formula = _formula()
    input_routine = _routine()
    output_way = forms.ChoiceField(label="Written as", choices=_WAYS)
    output_formula = _formula()
    output_routine = _routine()

    @staticmethod
    def summary(spec: Conversion) -> tuple[str, ...]:
        return spec.label, spec.input.formula or "Routine", spec.output.formula or "Routine"

    def initial_from(self, spec: Conversion) -> dict[str, Any]:
        initial = {"label": spec.label}
        for direction in _DIRECTIONS:
            step = getattr(spec, direction)
            way = "formula" if step.routine is None else "routine"
            initial |= {f"{direction}_way": way, f"{direction}_{way}": getattr(step, way)}
        return initial

    def result(self) -> Conversion:
        return Conversion(
            label=self.cleaned_data["label"], input=self._step("input"), output=self._step("output")
        )

    def _step(self, direction: str) -> ConversionStep:
        way = self.cleaned_data[f"{direction}_way"]
        return ConversionStep(**{way: self.cleaned_data[f"{direction}_{way}"]})
