"""The form of a source or a destination: the choice of a kind, what kinds share, and each one's own part."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pydantic
from django import forms

from etlapp.ui.editing.object_form import ObjectForm
from etlapp.workbench.forms.kinds.own_settings import DerivedForm, KindForm
from etlcore.definitions.kinds import Kind, OfAKind


class FormOfKinds(ObjectForm):
    """Subclasses declare the fields "type" and "connection", and those of the other shared settings."""

    base: ClassVar[type[OfAKind]]
    own_forms: ClassVar[Mapping[Kind[Any], type[KindForm]]]  # Any other kind gets a DerivedForm.
    shared: ClassVar[tuple[str, ...]]  # The settings that `shared_settings` gives.

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        kinds = dict.fromkeys([*self.own_forms, *self.base.kinds().values()])
        self.parts = {
            kind.name: self.own_forms.get(kind, DerivedForm)(self, kind, self.shared) for kind in kinds
        }
        self.fields["type"].choices = [(kind.name, kind.title) for kind in kinds]  # type: ignore[attr-defined]
        for name, part in self.parts.items():
            if not self.is_bound or self.data.get("type") == name:
                self.fields.update(part.fields)
        if self.spec:
            self.initial = {**self.initial, **self.parts[self.spec.type].initial_from(self.spec)}

    @property
    def kinds_with(self) -> dict[str, str]:
        """For each shared setting, the kinds that have it, as data-shown-for lists them."""
        parts = self.parts.items()
        return {each: " ".join(name for name, part in parts if part.kind.has(each)) for each in self.shared}

    def shared_settings(self, kind: Any) -> dict[str, Any]:
        """From the cleaned data. Those that the kind lacks are left out afterwards."""
        raise NotImplementedError

    def clean_connection(self) -> str:
        part = self.parts.get(self.cleaned_data.get("type", ""))
        if part and part.kind.needs("connection") and not self.cleaned_data["connection"]:
            raise forms.ValidationError("Choose one. If there is none yet, create it under Connections.")
        return self.cleaned_data["connection"]

    def clean(self) -> None:
        if self.errors:
            return
        part = self.parts[self.cleaned_data["type"]]
        shared = {
            name: value for name, value in self.shared_settings(part.kind).items() if part.kind.has(name)
        }
        try:
            self._result = part.kind.spec(**shared, **part.settings(self.cleaned_data))
        except pydantic.ValidationError as error:
            for detail in error.errors():
                field = part.field_for(str(detail["loc"][0])) if detail["loc"] else None
                text = detail["msg"].removeprefix("Value error, ").removesuffix(".")
                self.add_error(field if field in self.fields else None, f"{text}.")

    def result(self) -> Any:
        return self._result
