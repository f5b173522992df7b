"""Through a real worker: the System page, and text that looks like code."""

import csv
import io
import zipfile
from html import escape
from html.parser import HTMLParser

import pytest
from django.conf import settings
from django.urls import reverse
from python_calamine import CalamineWorkbook

from etlapp.admin import system
from etlapp.loads.models import LoadMessage
from etlapp.terminal import requests
from tests.support import orders

pytestmark = pytest.mark.usefixtures("real_worker")

NAME = "=<x-evil a='1'>\"; DROP TABLE t; --"
LABEL = '"><x-evil>{{ 7 }}</th>'
CELLS = ["</td><x-evil>", "' OR '1'='1", '" x-evil="1', "=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "a,b\r\nc"]


@pytest.fixture
def administrator(live, admin_client):
    return admin_client


def test_the_system_page_shows_what_real_children_could_do(live, administrator, needs_landlock):
    needs_landlock(10)
    page = administrator.get("/system/").text
    assert "Not checked yet" in page and str(settings.HOME) in page
    administrator.post("/system/")
    found = {each["what"]: each for each in requests.result_of(system.last_check())["attempts"]}
    assert {each["routine"] for each in found.values()} == {"blocked"}
    open_to_extractors = [what for what, each in found.items() if each["extractor"] != "blocked"]
    assert open_to_extractors == [
        "Read the user's other files",
        "Connect by TCP",
        "Connect by UDP",
        "Connect to a Unix socket",
    ]
    assert "Nothing got through" in administrator.get("/system/").text


def test_the_check_reports_a_file_that_is_not_protected(tmp_path):
    from etlcore.sandbox.probing import probe

    (tmp_path / "key").write_text("kept")
    first = probe({"the key": tmp_path / "key"})[0]
    assert (first["what"], first["extractor"], first["is_gap"]) == ("Read the key", "allowed", True)
    assert (tmp_path / "key").read_text() == "kept"


class Markup(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert "x-evil" not in (tag, *dict(attributes)), self.get_starttag_text()


def test_markup_quotes_and_formulas_stay_text_from_the_file_to_pages_queries_and_exports(live, administrator):
    fields, quoted = {"id": "int", NAME: {"type": "text", "label": LABEL}}, NAME.replace('"', '""')
    rules = {"id": "id", NAME: f'"{quoted}"'}
    routine = orders.start_routine(f"print({LABEL!r}); ctx.monitor.info({CELLS[0]!r}, '<x-evil>', 1)")
    live.apply(
        {
            "sources": {"file": {"type": "file", "path": "x.csv", "fields": fields}},
            "stores": {"größe": {"type": "standard", "key": ["id"], "fields": fields}},
            "transformations": {
                "t": {"source": "file", "target": "größe", "rules": rules, "start_routine": routine}
            },
            "loads": {"all": {"transformation": "t", "on_error": "continue"}},
        }
    )
    file = live.folder / "\"><x-evil>'.csv"
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([("id", NAME), *enumerate(CELLS), ("<x-evil>", CELLS[0])])
    request = live.run("all", file)
    number = request["request"]
    assert (request["records"]["written"], request["records"]["rejected"]) == (len(CELLS), 1)

    assert live.query(f'SELECT "{quoted}" FROM größe ORDER BY id') == [(cell,) for cell in CELLS]

    store = reverse("monitor:store", args=["größe"])
    pages = [
        store,
        *(reverse(f"monitor:store_{tab}", args=["größe"]) for tab in ("changes", "definition")),
        reverse("monitor:request", args=[number]),
        reverse("monitor:messages", args=[number]),
        reverse("monitor:staged", args=[number, 1]),
        *(reverse("monitor:message", args=[number, message.pk]) for message in LoadMessage.objects.all()),
        reverse("monitor:catalogue"),
        reverse("monitor:stack", args=["all"]),
        reverse("workbench:lineage", args=["größe"]),
        reverse("workbench:source", args=["file"]),
        reverse("workbench:edit_store", args=["größe"]),
        reverse("workbench:transformation", args=["t"]),
    ]
    shown = {}
    for url in pages:
        response = administrator.get(url)
        assert response.status_code == 200, url
        Markup().feed(response.text)
        shown[url] = response.text
    assert all(escape(text) in shown[store] for text in (NAME, *CELLS[:3]))
    assert all(escape(text) in "".join(shown.values()) for text in (LABEL, file.name))
    filtered = administrator.get(store, {f"f.{NAME}": CELLS[1], "sort": NAME}).text
    Markup().feed(filtered)
    assert escape(CELLS[1]) in filtered and escape(CELLS[0]) not in filtered

    download = administrator.get(store, {"export": "csv", "sort": "id"})
    assert download["Content-Disposition"] == "attachment; filename*=utf-8''gr%C3%B6%C3%9Fe.csv"
    column = [row[1] for row in csv.reader(io.StringIO(download.getvalue().decode(), newline=""))]
    assert column == [f"'{text}" if text[0] in "=@+-" else text for text in (NAME, *CELLS)]

    workbook = administrator.get(store, {"export": "xlsx", "sort": "id"}).getvalue()
    assert b"<f>" not in zipfile.ZipFile(io.BytesIO(workbook)).read("xl/worksheets/sheet1.xml")
    rows = (
        CalamineWorkbook.from_filelike(io.BytesIO(workbook))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [row[1] for row in rows][:-1] == [NAME, *CELLS[:-1]]
