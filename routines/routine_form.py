"""The routine editor's form."""

from collections.abc import Mapping
from typing import Any

from django import forms

from etlapp.modeling.models.routines import RoutineCode
from etlapp.modeling.transformations.editing import Workbench
from etlapp.modeling.transformations.slots import RoutineSlot
from etlapp.ui.editing.choices import aggregation_choices
from etlapp.ui.editing.code_field import CodeField
from etlapp.ui.editing.editor_help import templates
from etlcore.definitions.transformations import Routine
from etlcore.routines.checks.code import assigned_fields
from etlcore.routines.checks.sql import sql_assigned_fields


class RoutineForm(forms.Form):
    def __init__(self, data: Mapping[str, Any] | None, bench: Workbench, slot: RoutineSlot) -> None:
        super().__init__(data)
        self._bench, self._slot = bench, slot
        offered = templates(slot.kind)
        routine = slot.routine(bench) or slot.inherited(bench) or Routine(python=offered["python"])
        language = "python" if routine.sql is None else "sql"
        self.fields["language"] = forms.ChoiceField(
            choices=[choice for choice in RoutineCode.Language.choices if choice[0] in offered],
            initial=language,
            widget=forms.Select({"data-language-of": "id_code"}),
        )
        self.fields["code"] = CodeField(
            language,
            lines=24,
            initial=getattr(routine, language),
            error_messages={"required": "There is none. To do without this routine, delete it."},
        )
        if slot.kind == "end_routine":
            self._offer_fields()
        if slot.kind == "expert_routine":
            self._offer_aggregations()

    def _offer_fields(self) -> None:
        target = self._bench.target
        listed = [field.name for name in self._bench.spec.end_routine_fields if (field := target.find(name))]
        self.fields["written"] = forms.MultipleChoiceField(
            label="Fields without a rule that this routine writes",
            choices=[(name, name) for name in dict.fromkeys([*listed, *self._bench.fields_without_rule()])],
            initial=listed,
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )

    def _offer_aggregations(self) -> None:
        stated = {name.casefold(): way for name, way in self._bench.spec.expert_aggregation.items()}
        for field in self._bench.target:
            choices = aggregation_choices(self._bench.flow, self._bench.target, field)
            current = stated.get(field.name.casefold(), "")
            if choices and (field.is_key_figure or current):
                self.fields[f"aggregation-{field.name}"] = forms.ChoiceField(
                    label=field.name, choices=choices, initial=current, required=False
                )

    def aggregations(self) -> list[forms.BoundField]:
        return [self[name] for name in self.fields if name.startswith("aggregation-")]

    def result(self) -> Workbench:
        bench = self._slot.filled(self._bench, self._routine())
        if self._slot.kind == "end_routine":
            return bench.with_settings(
                end_routine_fields=(*self.cleaned_data["written"], *self.proposed_fields())
            )
        if self._slot.kind == "expert_routine":
            chosen = {str(field.label): self.cleaned_data[field.name] for field in self.aggregations()}
            return bench.with_settings(expert_aggregation={name: way for name, way in chosen.items() if way})
        return bench

    def proposed_fields(self) -> list[str]:
        """The fields without a rule that the code has newly come to set. One that was unticked stays so."""
        if self._slot.kind != "end_routine":
            return []
        known = {*self._assigned(self._slot.routine(self._bench)), *self.cleaned_data["written"]}
        without_rule = self._bench.fields_without_rule()
        return [
            name for name in self._assigned(self._routine()) if name in without_rule and name not in known
        ]

    def _routine(self) -> Routine:
        return Routine(**{self.cleaned_data["language"]: self.cleaned_data["code"]})

    def _assigned(self, routine: Routine | None) -> list[str]:
        if routine and routine.sql is not None:
            return sql_assigned_fields(routine.sql, self._bench.target)
        return assigned_fields(routine.python or "", self._bench.target) if routine else []
