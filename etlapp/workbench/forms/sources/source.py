from typing import Any

from django import forms
from django.core import signing

from etlapp.modeling.allowed_paths import allowed_folders_in_words
from etlapp.ui.editing.choices import offer
from etlapp.ui.editing.code_field import CodeField
from etlapp.ui.editing.object_form import ObjectForm
from etlapp.workbench.forms.field_table import FieldTable, FieldTableField, one_of_the_fields
from etlapp.workbench.forms.places import cleaned_connection, cleaned_path
from etlapp.workbench.forms.sources.file_settings import FileSettingsForm
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.sources import Delta, Source
from etlcore.routines.catalog import EXTRACTOR_CONTEXT, TEMPLATES
from etlcore.sources.files.spec import FileSource
from etlcore.sources.python.spec import PythonSource
from etlcore.sources.sql.spec import SqlSource

# The proof that a path is that of an upload, and so need not lie in an allowed folder.
UPLOAD_SALT = "uploaded source file"

_TYPES = {"file": "File", "sql": "Database table or query", "python": "Python extractor"}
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


class SourceForm(ObjectForm, FileSettingsForm):
    purpose = "A source says where records come from: files, a database, or an extractor that you write."
    icon = "file-input"
    columns = ("Type", "Reads", "Delta", "Fields")
    name_help = "Transformations name it as their source."
    editors = {("extractor",): "extractor"}
    entries = EXTRACTOR_CONTEXT
    pages_after_saving = {"check": "workbench:check_source"}

    type = forms.ChoiceField(choices=_TYPES, initial="python")
    path = forms.CharField(label="Path or pattern", required=False, strip=False)
    pick = forms.TypedChoiceField(
        label="Of the files that match, read",
        required=False,
        empty_value=None,
        choices={
            "": "All",
            "latest": "The latest; held if names and times disagree",
            "last_by_name": "The last by name",
            "last_written": "The one written last",
        },
    )
    row_number = forms.CharField(
        label="Field that numbers the rows",
        required=False,
        widget=one_of_the_fields(),
        help_text="No column fills it. It gives a snapshot a key where the file has none.",
    )
    upload = forms.CharField(required=False, widget=forms.HiddenInput)
    connection = forms.ChoiceField(required=False)
    reads = forms.ChoiceField(choices={"table": "A table or view", "query": "A query"}, initial="table")
    table = forms.CharField(required=False, help_text="As orders, or with its schema as sales.orders.")
    query = CodeField("sql", lines=6, required=False)
    extractor = CodeField("python", lines=16, initial=TEMPLATES["extract"], required=False)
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
        self.fields["path"].help_text = (
            f"As orders/*.csv, inside {allowed_folders_in_words()}. "
            "With no path, each request is given its file."
        )

    @staticmethod
    def summary(spec: Source) -> tuple[str, ...]:
        delta = _DELTAS[spec.delta.type] if spec.delta else "New files" if spec.kind.reads_files else ""
        return *spec.kind.summary(spec), delta, f"{len(spec.fields):,}"

    def initial_from(self, spec: Source) -> dict[str, Any]:
        delta = {f"delta_{key}": value for key, value in getattr(spec, "delta", None) or ()}
        delta["delta_read_deleted"] = {True: "true", False: "false", None: ""}[
            delta.get("delta_read_deleted")
        ]
        return (
            dict(spec)
            | delta
            | {
                "reads": "query" if getattr(spec, "query", "") else "table",
                "field_table": FieldTable(spec.fields, getattr(spec, "key", ())),
            }
        )

    def clean_path(self) -> str:
        path, stored = self.cleaned_data["path"], getattr(self.spec, "path", "")
        if self.cleaned_data.get("type") != "file" or path in (stored, self._uploaded_path()):
            return path
        return cleaned_path(path.strip(), stored, is_pattern=True)

    def clean_connection(self) -> str:
        return cleaned_connection(self.cleaned_data)

    def result(self) -> Source:
        data = self.cleaned_data
        table: FieldTable = data["field_table"]
        shared = {"type": data["type"], "fields": table.fields, "record_mode": data["record_mode"]}
        if data["type"] == "file":
            own = {name: data[name] for name in ("path", "pick", "row_number")}
            return FileSource(**shared, **own, **self.cleaned_settings())
        shared["fields"] = {name: spec.outside_a_file() for name, spec in table.fields.items()}
        shared |= {"connection": data["connection"], "key": table.key, "delta": self._delta()}
        if data["type"] == "sql":
            return SqlSource(**shared, **{data["reads"]: data[data["reads"]]})
        return PythonSource(**shared, extractor=data["extractor"])

    def _delta(self) -> Delta | None:
        kind = self.cleaned_data["delta_type"]
        given = {key: self.cleaned_data[f"delta_{key}"] for key in _DELTA_SETTINGS.get(kind, ())}
        settings = {key: value for key, value in given.items() if value not in (None, "")}
        return Delta(type=kind, **settings) if kind else None

    def _uploaded_path(self) -> str:
        try:
            return signing.loads(self.data.get("upload", ""), salt=UPLOAD_SALT)
        except signing.BadSignature:
            return ""


def upload_proof(path: str) -> str:
    return signing.dumps(path, salt=UPLOAD_SALT)
