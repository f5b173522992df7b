import json
from collections.abc import Mapping
from typing import Any

from django import forms
from pydantic import BaseModel, ValidationError

from etlapp.ui.editing.choices import offer
from etlapp.ui.editing.object_form import ObjectForm
from etlapp.ui.selections import OPTIONS
from etlcore.checks.reading import stores_read
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load, Selection

Filter = dict[str, tuple[Selection, ...]]


class _Line(Selection):
    field: str = ""


class _Lines(BaseModel):
    lines: list[_Line]


class FilterField(forms.Field):
    """Its lines travel as one JSON text, so their number meets no limit on form fields."""

    widget = forms.Textarea({"hidden": True})
    options = OPTIONS

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, str):
            return value
        lines = [{"field": field, **dict(line)} for field, own in (value or {}).items() for line in own]
        return json.dumps({"lines": lines})

    def to_python(self, value: Any) -> Filter:
        try:
            lines = _Lines.model_validate_json(value or "").lines
        except ValidationError as error:
            raise forms.ValidationError("The table did not arrive whole. Reload the page.") from error
        found: dict[str, list[Selection]] = {}
        for number, line in enumerate(lines, 1):
            if line.field:
                found.setdefault(line.field, []).append(Selection(**line.model_dump(exclude={"field"})))
            elif line.low or line.high:
                raise forms.ValidationError(f"Line {number} has no field. Choose one, or remove the line.")
        return {field: tuple(own) for field, own in found.items()}


def _number(setting: str, **options: Any) -> forms.IntegerField:
    """With the default and the limits that the setting has in a flow file."""
    field = Load.model_fields[setting]
    least, most = (
        next((getattr(limit, side) for limit in field.metadata if hasattr(limit, side)), None)
        for side in ("ge", "le")
    )
    return forms.IntegerField(initial=field.default, min_value=least, max_value=most, **options)


def _reads_store(flow: Flow, transformation: str) -> bool:
    return bool(
        stores_read(flow.model_copy(update={"loads": {"": Load(transformation=(transformation,))}}), "")
    )


class LoadForm(ObjectForm):
    purpose = "A load runs a transformation from its source into its target. Each run is a request."
    icon = "play"
    name_help = 'It also runs as "loadlight run NAME".'

    transformation = forms.ChoiceField(help_text="Only active transformations are offered.")
    second = forms.ChoiceField(
        label="Then", required=False, help_text="The transformation that reads the InfoSource."
    )
    mode = forms.ChoiceField(
        choices={
            "full": "Full: reads everything, and keeps keys that have gone",
            "delta": "Delta: reads what is new since the last green request",
            "snapshot": "Snapshot: also deletes the keys that have gone",
        }
    )
    request_by_request = forms.BooleanField(
        label="Fetch a store's changes request by request", required=False
    )
    max_deleted_percent = _number(
        "max_deleted_percent",
        label="Most rows to delete, in percent",
        help_text="A snapshot that would delete more waits for a decision.",
    )
    on_error = forms.ChoiceField(
        label="Rejected records",
        choices={
            "fail": "Turn the request red",
            "review": "Hold the request for a decision",
            "continue": "Go to the error stack; the rest is published",
        },
    )
    max_errors = _number("max_errors", label="Most rejected records", help_text="More turn the request red.")
    duplicates = forms.ChoiceField(
        label="Different records that overwrite one key",
        required=False,
        choices={"hold": "Hold the request for a decision", "last": "The last one wins"},
    )
    repeats = forms.ChoiceField(
        label="Data that the target has added up before",
        required=False,
        choices={
            "hold": "Hold the request for a decision",
            "recurring": "The same lines come in every period: hold only copies and corrections",
            "allow": "Is added again",
        },
    )
    file_order = forms.ChoiceField(
        label="Of a delta's files that overwrite one key",
        required=False,
        choices={"name": "The last by name wins", "arrival": "The last to arrive wins"},
    )
    dropped_keys = forms.ChoiceField(
        label="A row whose latest record is filtered out",
        required=False,
        choices={"hold": "Hold the request for a decision", "remove": "Is removed", "keep": "Stays"},
    )
    lookups = forms.ChoiceField(
        label="When a looked-up value changes",
        required=False,
        choices={
            "": "Not decided yet",
            "follow": "Follow: earlier rows get the new value",
            "as_loaded": "As loaded: earlier rows keep the old value",
        },
        help_text="A delta from a store reworks the rows, and asks first while this is not decided. "
        "Any other load that follows is marked out of date.",
    )
    semantic_key = forms.CharField(
        required=False,
        help_text="Source fields, with commas between them. Records that agree in them share a package.",
    )
    package_size = _number("package_size", help_text="Records.")
    routine_seconds = _number("routine_seconds", label="Time limit of routines", help_text="Seconds.")
    routine_memory_mb = _number("routine_memory_mb", label="Memory limit of routines", help_text="MB.")
    filter = FilterField(required=False)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        first, second = dict[str, str](), dict[str, str]()
        for name, spec in sorted(self.flow.transformations.items()):
            (second if spec.source in self.flow.infosources else first)[name] = (
                f"{name} · {spec.source} → {spec.target}"
            )
        offer(self, "transformation", first, "Choose one")
        offer(self, "second", second, "None")
        self.into_infosources = [
            name for name in first if self.flow.transformations[name].target in self.flow.infosources
        ]
        self.looking_up = [name for name in self.flow.transformations if _reads_store(self.flow, name)]
        sources = {name: self.flow.transformations[name].source for name in first}
        fields = {source: self.flow.structure(source).names for source in set(sources.values())}
        self.source_fields = {"sources": sources, "fields": fields}

    def initial_from(self, spec: Load) -> dict[str, Any]:
        names = dict(zip(("transformation", "second"), spec.transformation, strict=False))
        return dict(spec) | names | {"semantic_key": ", ".join(spec.semantic_key)}

    def start_from(self, query: Mapping[str, Any]) -> None:
        if spec := self.flow.transformations.get(name := query.get("transformation", "")):
            self.initial["second" if spec.source in self.flow.infosources else "transformation"] = name
            self.initial["name"] = f"load_{spec.target}"

    def clean_semantic_key(self) -> tuple[str, ...]:
        text = self.cleaned_data["semantic_key"]
        if self.spec and text == self.initial["semantic_key"]:  # A field's name may hold a comma.
            return self.spec.semantic_key
        return tuple(filter(None, map(str.strip, text.split(","))))

    def result(self) -> Load:
        data = self.cleaned_data
        settings = {name: data[name] for name in Load.model_fields if data.get(name, "") != ""}
        has_second = data["second"] and data["transformation"] in self.into_infosources
        settings["transformation"] = [data["transformation"], *([data["second"]] if has_second else [])]
        settings["lookups"] = data["lookups"] or None
        settings["request_by_request"] &= data["mode"] == "delta"
        return Load(**dict(self.spec or {}) | settings)
