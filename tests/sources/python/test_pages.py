import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from etlapp.modeling.activation import activate_flow
from etlapp.modeling.allowed_paths import allowed_path
from etlapp.modeling.catalog import active_flow
from etlapp.workbench.forms.sources.source import SourceForm
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.sources.files.spec import FileSource

FIELDS = {
    "ID": "numc(4)",
    "AMOUNT": {"type": "dec(9,2)", "label": "Net", "column": "Net value", "currency": "CUR"},
    "CUR": "char(3)",
    "YEAR": {"type": "int", "key_figure": False},
}
SOURCES = {
    "file": {
        "type": "file",
        "path": "/srv/exports/*.csv",
        "delimiter": " ",
        "decimal": ",",
        "header": False,
        "fields": {"ID": "int"},
    },
    "every_file_setting": {
        "type": "file",
        "quote": "'",
        "escape": "\\",
        "multiline": True,
        "century_start": 1930,
        "empty_values": ["n/a", "-,-"],
        "header_row": 3,
        "skip_rows": 1,
        "skip_footer": 2,
        "skip_records": True,
        "skip_labels": ["of which *", "ID=60"],
        "totals": "none",
        "member": "*.csv",
        "pick": "latest",
        "row_number": "ROW",
        "fields": {
            "ROW": "int",
            "NET": {"type": "dec(9,2)", "decimal": ",", "optional": True},
            "DAY": {"type": "date", "date_format": "MM/DD/YY"},
        },
    },
    "fixed_width": {"type": "file", "header": False, "fields": {"ID": {"type": "int", "position": "1-4"}}},
    "table": {
        "type": "sql",
        "connection": "erp",
        "table": "orders",
        "key": ["YEAR", "ID"],
        "delta": {"type": "trigger", "read_deleted": True},
        "fields": FIELDS,
    },
    "query": {
        "type": "sql",
        "connection": "erp",
        "query": "SELECT *\nFROM orders\n",
        "delta": {"type": "number", "field": "ID", "lower": 0, "upper": 5, "image": "additive"},
        "fields": FIELDS,
    },
    "code": {
        "type": "python",
        "record_mode": "CUR",
        "fields": FIELDS,
        "extractor": "def extract(ctx):\n    yield {}\n",
    },
}


@pytest.fixture
def sources(db):
    flow = Flow.model_validate({"connections": {"erp": {"url": "sqlite:////srv/erp.db"}}, "sources": SOURCES})
    activate_flow(flow, "dana")


def activate(client, url, **changes):
    """Sends the form back as a browser would."""
    context = client.get(url).context
    shown = {field.name: field.value() for field in context["form"]}
    sent = {name: value for name, value in shown.items() if value is not None and value is not False}
    return client.post(url, sent | {"base": context["feedback"].base, "activate": 1} | changes)


def table(*rows):
    return json.dumps({"rows": rows})


@pytest.mark.parametrize("name", SOURCES)
def test_saving_the_form_as_it_is_shown_changes_nothing(developer, sources, name):
    response = activate(developer, f"/sources/{name}/")
    assert "Nothing has changed" in developer.get(response.headers["HX-Redirect"]).text
    assert active_flow().sources[name].content() == SOURCES[name]
    assert f'href="/sources/{name}/"' in developer.get("/sources/").text
    assert developer.get(f"/sources/{name}/check/").status_code == 200


def test_the_form_has_every_setting_of_a_file_source():
    assert FileSource.model_fields.keys() - SourceForm(None, Flow(), None).fields.keys() == {"fields"}


def test_a_path_from_a_flow_file_stays_until_it_is_changed(developer, sources, allowed):
    activate(developer, "/sources/file/", encoding="cp1250")
    assert (active_flow().sources["file"].path, active_flow().sources["file"].encoding) == (
        "/srv/exports/*.csv",
        "cp1250",
    )
    assert (
        "LOADLIGHT_ALLOWED_FOLDERS" in activate(developer, "/sources/file/", path="/srv/exports/*.txt").text
    )
    activate(developer, "/sources/file/", path="orders/*.csv")
    assert active_flow().sources["file"].path == f"{allowed}/orders/*.csv"


def test_an_upload_becomes_the_path_and_its_proof_opens_no_other(developer, sources, allowed, settings):
    form = developer.post("/sources/-/upload/", {"file": SimpleUploadedFile("Köln [1].csv", b"1\n")}).context[
        "form"
    ]
    path, proof = form["path"].value(), form["upload"].value()
    other = str(settings.HOME / "secret_key")
    assert "outside the folders" in activate(developer, "/sources/file/", path=other, upload=proof).text
    activate(developer, "/sources/file/", path=path, upload=proof)
    assert active_flow().sources["file"].path == path
    assert path.endswith("/Köln [1].csv")


def test_the_table_names_each_faulty_row_and_takes_300_fields(developer, sources):
    faulty = table(
        {"name": "A", "type": "int"}, {}, {"name": "a", "type": "int"}, {"name": "B", "type": "dec(3"}
    )
    said = activate(developer, "/sources/code/", field_table=faulty).text
    assert "Row 3, a: An earlier field has this name" in said
    assert "Row 4, B: &quot;dec(3&quot; is no type" in said
    wide = table(*({"name": f"F{number}", "type": " CHAR(8)"} for number in range(300)))
    activate(developer, "/sources/code/", field_table=wide, record_mode="")
    assert [spec.type for spec in active_flow().sources["code"].fields.values()] == ["char(8)"] * 300


@pytest.mark.parametrize(
    "path",
    [
        "../private/a.csv",
        "*/../../private/a.csv",
        "{top}/private/a.csv",
        "{top}/inbox2/a.csv",
        "{top}/inbox*/a.csv",
        "out/a.csv",
        "out/new.csv",
        "*/a.csv",
        "**/a.csv",
        "link*",
        "~/a.csv",
        "a\0.csv",
    ],
)
def test_a_path_cannot_leave_the_allowed_folders(allowed, path):
    private = allowed.parent / "private"
    private.mkdir()
    (private / "a.csv").touch()
    (allowed / "out").symlink_to(private)
    (allowed / "link.csv").symlink_to(private / "a.csv")
    with pytest.raises(LoadlightError):
        allowed_path(path.format(top=allowed.parent), is_pattern=True)


def test_a_link_that_stays_inside_is_kept_as_it_is_written(allowed):
    (allowed / "today.csv").symlink_to(allowed / "monday.csv")
    assert allowed_path("today.csv") == str(allowed / "today.csv")


def test_allowing_a_folder_above_the_home_does_not_open_the_home(settings):
    settings.ALLOWED_FOLDERS = [settings.HOME.parent, settings.HOME / "files"]
    assert allowed_path(str(settings.HOME / "files" / "a.csv"))
    with pytest.raises(LoadlightError, match="outside the folders"):
        allowed_path(str(settings.HOME / "secret_key"))
