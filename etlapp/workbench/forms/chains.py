"""A chain's form. static/steps.js edits the steps, which travel as one JSON text."""

import json
from typing import Any

from django import forms
from pydantic import TypeAdapter, ValidationError

from etlapp.ui.editing.object_form import ObjectForm
from etlcore.checks.chains import MAX_STEPS
from etlcore.definitions.chains import Chain, ChainStep


class StepsField(forms.CharField):
    widget = forms.HiddenInput({"data-steps": True})

    def clean(self, value: Any) -> dict[str, ChainStep]:
        try:
            rows = TypeAdapter(list[tuple[str, ChainStep]]).validate_json(value or "[]")
        except ValidationError as error:
            raise forms.ValidationError("They cannot be read. Reload the page.") from error
        if len(rows) > MAX_STEPS:
            raise forms.ValidationError(f"A chain has at most {MAX_STEPS} steps. Split it into several.")
        steps: dict[str, ChainStep] = {}
        for number, (name, step) in enumerate(rows, 1):
            if not (step.load or step.activate):
                raise forms.ValidationError(f"Choose what step {number} does, or remove it.")
            if not name:
                raise forms.ValidationError(f"Give step {number} a name.")
            if name in steps:
                raise forms.ValidationError(f'Two steps are called "{name}". Rename one.')
            steps[name] = step
        return steps


class ChainForm(ObjectForm):
    purpose = "A chain runs loads and activations in order, and side by side where no link joins them."
    icon = "git-fork"
    columns = ()
    name_help = 'It runs as "loadlight run name", so no load may have this name.'

    steps = StepsField(required=False, initial="[]")

    @property
    def choices(self) -> dict[str, list[str]]:
        manual = [name for name, store in self.flow.stores.items() if store.activation == "manual"]
        return {
            "load": sorted(self.flow.loads, key=str.casefold),
            "activate": sorted(manual, key=str.casefold),
        }

    def initial_from(self, spec: Chain) -> dict[str, Any]:
        return {"steps": json.dumps([(name, dict(step)) for name, step in spec.steps.items()])}

    def result(self) -> Chain:
        return Chain(schedule=self.spec and self.spec.schedule, steps=self.cleaned_data["steps"])
