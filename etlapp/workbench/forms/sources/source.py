from typing import Any

from django import forms

from etlapp.ui.editing.choices import offer
from etlapp.workbench.forms.field_table import FieldTable, FieldTableField, one_of_the_fields
from etlapp.workbench.forms.kinds.page import FormOfKinds
from etlapp.workbench.forms.sources.file import FileForm
from etlapp.workbench.forms.sources.python import PythonForm
from etlapp.workbench.forms.sources.sql import SqlForm
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.sources import Delta, Source
from etlcore.routines.catalog import EXTRACTOR_CONTEXT
from etlcore.sources.files.kind import FILE
from etlcore.sources.kinds import SourceKind
from etlcore.sources.python.kind import PYTHON
from etlcore.sources.sql.kind import SQL

_DELTAS = {
    "": "None: every load reads all",
    "timestamp": "By timestamp",
    "date": "By date",
    "number": "By rising number",
    "trigger": "By triggers on the table",
}
_DELTA_SETTINGS = {
    "date": ("field", "lower", "upper", "image", "clock"),
    "timestamp": ("field", "lower", "upper", "image", "clock"),
    "number": ("field", "lower", "upper", "image"),
    "trigger": ("read_deleted",),
}
_TEMPLATE_FIELDS = FieldTable({"ID": FieldSpec(type="int"), "NAME": FieldSpec(type="text")}, ("ID",))


class SourceForm(FormOfKinds):
    purpose = "A source says where records come from: files, a database, or an extractor that you write."
    icon = "file-input"
    columns = ("Type", "Reads", "Delta", "Fields")
    name_help = "Transformations name it as their source."
    editors = {("extractor",): "extractor"}
    entries = EXTRACTOR_CONTEXT
    pages_after_saving = {"check": "workbench:check_source"}
    base = Source
    own_forms = {FILE: FileForm, SQL: SqlForm, PYTHON: PythonForm}
    shared = ("type", "connection", "delta", "record_mode", "key", "fields")

    type = forms.ChoiceField(initial=PYTHON.name)
    connection = forms.ChoiceField(required=False)
    delta_type = forms.ChoiceField(label="Delta", choices=_DELTAS, required=False)
    delta_field = forms.CharField(
        label="Field that rises with each change", required=False, widget=one_of_the_fields()
    )
    delta_lower = forms.IntegerField(
        label="Lower safety interval",
        required=False,
        min_value=0,
        max_value=10**18,
        help_text="Days, seconds or a count to read again. Empty is the safe default.",
    )
    delta_upper = forms.IntegerField(
        label="Upper safety interval",
        required=False,
        min_value=0,
        max_value=10**18,
        help_text="Days, seconds or a count to hold back. Empty is the safe default. "
        "For numbers, 0 declares one writer.",
    )
    delta_image = forms.ChoiceField(
        label="A record holds",
        required=False,
        choices={"new_status": "The new status", "additive": "A difference to add"},
    )
    delta_clock = forms.ChoiceField(
        label="Times without a zone are",
        required=False,
        choices={"": "Not stated", "utc": "UTC", "local": "Local"},
    )
    delta_read_deleted = forms.NullBooleanField(
        label="Deleted rows",
        widget=forms.Select(
            choices=[
                ("", "Hold the request"),
                ("true", "Are passed on as deletions"),
                ("false", "Stay in the targets"),
            ]
        ),
    )
    record_mode = forms.CharField(
        label="Record mode field",
        required=False,
        widget=one_of_the_fields(),
        help_text="If the records say themselves what they are, as D for a deletion.",
    )
    field_table = FieldTableField(
        without=("key_figure",),
        for_files=True,
        initial=_TEMPLATE_FIELDS,
        help_text="Give the column only where the source calls it otherwise.",
    )

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        offer(self, "connection", sorted(self.flow.connections), "None")
        self.fields["field_table"].offer(self.flow)  # type: ignore[attr-defined]
        kinds = Source.kinds().values()
        self.kinds_with_extractor = " ".join(kind.name for kind in kinds if kind.runs_extractor)
        self.fields["type"].widget.attrs |= {  # For the table of fields.
            "data-reads-files": " ".join(kind.name for kind in kinds if kind.reads_files),
            "data-runs-extractor": self.kinds_with_extractor,
        }

    @staticmethod
    def summary(spec: Source) -> tuple[str, ...]:
        delta = _DELTAS[spec.delta.type] if spec.delta else "New files" if spec.kind.reads_files else ""
        return *spec.kind.summary(spec), delta, f"{len(spec.fields):,}"

    def initial_from(self, spec: Source) -> dict[str, Any]:
        delta = {f"delta_{key}": value for key, value in spec.delta or ()}
        delta["delta_read_deleted"] = {True: "true", False: "false", None: ""}[
            delta.get("delta_read_deleted")
        ]
        shared = {"type": spec.type, "connection": spec.connection, "record_mode": spec.record_mode}
        return shared | delta | {"field_table": FieldTable(spec.fields, spec.key)}

    def shared_settings(self, kind: SourceKind[Any]) -> dict[str, Any]:
        data = self.cleaned_data
        table: FieldTable = data["field_table"]
        fields = {
            name: spec if kind.reads_files else spec.outside_a_file() for name, spec in table.fields.items()
        }
        given = {name: data[name] for name in ("type", "connection", "record_mode")}
        return given | {"fields": fields, "key": table.key, "delta": self._delta()}

    def _delta(self) -> Delta | None:
        kind = self.cleaned_data["delta_type"]
        given = {key: self.cleaned_data[f"delta_{key}"] for key in _DELTA_SETTINGS.get(kind, ())}
        settings = {key: value for key, value in given.items() if value not in (None, "")}
        return Delta(type=kind, **settings) if kind else None
