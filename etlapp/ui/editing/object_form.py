"""What the forms that edit a whole object share."""

from collections.abc import Mapping
from typing import Any, ClassVar

from django import forms

from etlcore.checks.names import MAX_NAME_LENGTH
from etlcore.definitions.base import Spec
from etlcore.definitions.flow import Flow
from etlcore.routines.catalog import Entry


class ObjectForm(forms.Form):
    """Edits `spec`, or makes a new object if that is None."""

    purpose: ClassVar[str]
    icon: ClassVar[str]
    columns: ClassVar[tuple[str, ...]] = ()  # Of the list, if it has this one; `summary` gives the cells.
    name_help: ClassVar[str]
    editors: ClassVar[Mapping[tuple[str, ...], str]] = {}  # Fields of code, by their keys in the object.
    entries: ClassVar[tuple[Entry, ...]] = ()  # What its Python code can use, beyond what all routines can.
    pages_after_saving: ClassVar[Mapping[str, str]] = {}  # By the name of the button that leads there.

    name = forms.CharField(max_length=MAX_NAME_LENGTH, widget=forms.TextInput({"autofocus": True}))

    def __init__(self, data: Mapping[str, Any] | None, flow: Flow, spec: Any) -> None:
        super().__init__(
            data, initial=self.initial_from(spec) if spec else None, use_required_attribute=False
        )
        self.flow, self.spec = flow, spec
        self.fields["name"].help_text = self.name_help
        if spec:
            del self.fields["name"]

    @staticmethod
    def summary(spec: Any) -> tuple[str, ...]:
        raise NotImplementedError

    def initial_from(self, spec: Any) -> dict[str, Any]:
        return dict(spec)

    def start_from(self, query: Mapping[str, Any]) -> None:
        """Fills in a new object's form from what the link to it says."""

    def result(self) -> Spec:
        raise NotImplementedError
