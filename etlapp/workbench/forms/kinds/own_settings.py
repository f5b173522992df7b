"""The part of a form that holds one kind's own settings, and the one that a kind gets by default."""

from collections.abc import Collection
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from django import forms
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from etlapp.ui.editing.code_field import MAX_CODE_LENGTH, CodeField
from etlapp.ui.editing.object_form import ObjectForm
from etlapp.workbench.forms.places import cleaned_path
from etlcore.definitions.kinds import Kind
from etlcore.definitions.sources import Source


class KindForm(forms.Form):
    """It declares fields. The page takes them over, and binds and validates them if their kind is chosen."""

    template = "workbench/forms/own_settings.html"

    def __init__(self, page: ObjectForm, kind: Kind[Any], shared: Collection[str]) -> None:
        """`shared` names the settings that the page itself asks for."""
        super().__init__()
        self.page, self.kind = page, kind

    @property
    def shown(self) -> list[forms.BoundField]:
        return [self.page[name] for name in self.fields]

    @property
    def stored_path(self) -> str:
        """It may stay, wherever it lies."""
        return self.page.spec.path if self.page.spec else ""

    def field_for(self, setting: str) -> str:
        return setting

    def initial_from(self, spec: Any) -> dict[str, Any]:
        return {name: value for name, value in spec if name in self.fields}

    def settings(self, data: dict[str, Any]) -> dict[str, Any]:
        """For the spec, from the page's cleaned data. It may raise ValidationError."""
        return {name: data[name] for name in self.fields}


class DerivedForm(KindForm):
    """A field for each setting of the spec. Its name starts with the kind's, so that no two kinds meet."""

    def __init__(self, page: ObjectForm, kind: Kind[Any], shared: Collection[str]) -> None:
        super().__init__(page, kind, shared)
        self._settings = [name for name in kind.spec.model_fields if name not in shared]
        stored = vars(page.spec) if page.spec else {}
        for name in self._settings:
            has_lines = name in kind.code_settings or "\n" in str(stored.get(name))
            self.fields[self.field_for(name)] = _field(name, kind.spec.model_fields[name], has_lines)

    def field_for(self, setting: str) -> str:
        return f"{self.kind.name}-{setting}"

    def initial_from(self, spec: Any) -> dict[str, Any]:
        return {self.field_for(name): to_jsonable_python(getattr(spec, name)) for name in self._settings}

    def settings(self, data: dict[str, Any]) -> dict[str, Any]:
        given = {name: data[self.field_for(name)] for name in self._settings}
        if given.get("path"):
            is_pattern = issubclass(self.kind.spec, Source)
            given["path"] = cleaned_path(given["path"], self.stored_path, is_pattern, self.field_for("path"))
        fields = self.kind.spec.model_fields
        return {
            name: value
            for name, value in given.items()
            if value is not None or NoneType in _options(fields[name].annotation)
        }


class _Text(forms.CharField):
    def to_python(self, value: Any) -> str | None:
        text = super().to_python(value)
        return text and text.replace("\r\n", "\n")  # Browsers send line ends as CRLF.


def _field(name: str, setting: FieldInfo, has_lines: bool) -> forms.Field:
    options = _options(setting.annotation)
    may_be_none, types = NoneType in options, [each for each in options if each is not NoneType]
    default = None if setting.is_required() else setting.get_default(call_default_factory=True)
    common: dict[str, Any] = {
        "label": setting.title or name.replace("_", " ").capitalize(),
        "help_text": setting.description or "",
        "required": setting.is_required() and not may_be_none,
        "initial": to_jsonable_python(default),
    }
    only = types[0] if len(types) == 1 else None
    if only is str and name == "extractor":
        return CodeField("python", lines=16, **common)
    if only is str:
        widget = forms.Textarea({"rows": 6, "class": "mono"}) if has_lines else forms.TextInput()
        empty = None if may_be_none else ""
        return _Text(widget=widget, strip=False, max_length=MAX_CODE_LENGTH, empty_value=empty, **common)
    if only is bool:
        common["required"] = False
        return (forms.NullBooleanField if may_be_none else forms.BooleanField)(**common)
    if only in (int, float):
        return (forms.IntegerField if only is int else forms.FloatField)(**common)
    if get_origin(only) is Literal and all(isinstance(each, str) and each for each in get_args(only)):
        choices = [("", "Not set")] * may_be_none + [(each, each) for each in get_args(only)]
        return forms.TypedChoiceField(choices=choices, empty_value=None, **common)
    common["help_text"] = f"{common['help_text']} Write it as JSON.".strip()
    return forms.JSONField(widget=forms.Textarea({"rows": 3, "class": "mono"}), **common)


def _options(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _options(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [option for member in get_args(annotation) for option in _options(member)]
    return [annotation]
