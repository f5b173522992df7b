"""Every way by which a modeller might bring in, change or run code."""

import copy
import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from etlapp.access.models import AuditEvent
from etlapp.loads.models import BackgroundTask
from etlapp.modeling.activation import activate_flow
from etlapp.modeling.catalog import active_flow, find
from etlapp.modeling.drafts import Draft, read_draft, save_draft
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlcore.definitions.flow import Flow

START = "def start_routine(source_package, ctx):\n    return source_package\n"
END = "def end_routine(result_package, ctx):\n    return result_package\n"
RULE = "def rule(source_fields, ctx):\n    return 'x'\n"
MEANING = "def meaning(value, ctx):\n    return value\n"
CONVERT = "def convert(value, ctx):\n    return value\n"
EXTRACT = "def extract(ctx):\n    yield {'id': 'a'}\n"
FIELDS = {"id": "char(8)", "note": "char(8)"}
ROUTINE_FORM = {"shown_type": "routine", "routine": RULE, "target_type": "char(8)", "on_miss": "empty"}
FORMULA_FORM = ROUTINE_FORM | {"shown_type": "formula", "formula": "TOUPPER(id)"}
FLOW = {
    "connections": {
        "erp": "postgresql://reader@127.0.0.1:1/erp",
        "crm": "postgresql://reader@127.0.0.1:1/crm",
    },
    "meanings": {"words": {"type": "routine", "routine": MEANING}},
    "conversions": {"OWN": {"input": "VALUE", "output": "VALUE"}},
    "sources": {
        "file": {"type": "file", "fields": FIELDS},
        "table": {"type": "sql", "connection": "erp", "query": "select * from t", "fields": FIELDS},
        "script": {"type": "python", "extractor": EXTRACT, "fields": FIELDS},
    },
    "stores": {"notes": {"type": "standard", "key": ["id"], "fields": FIELDS}},
    "transformations": {
        "coded": {"source": "file", "target": "notes", "start_routine": START, "rules": {"id": "id"}},
        "plain": {"source": "file", "target": "notes", "rules": {"id": "id"}},
    },
    "loads": {"load_plain": {"transformation": "plain"}},
}
CHANGES = {
    "transformations/coded/start_routine": START + "# changed\n",
    "transformations/plain/end_routine": END,
    "transformations/plain/start_routine": {"sql": "select * from source_package"},
    "transformations/plain/global_part": "LIMIT = 1",
    "transformations/plain/rules/note": {"routine": RULE},
    "transformations/plain/rule_groups": {"one": {"note": {"routine": RULE}}},
    "meanings/words/routine": MEANING + "# changed\n",
    "conversions/OWN/input": {"routine": CONVERT},
    "conversions/OWN/output": {"routine": CONVERT},
    "libraries/tools": "LIMIT = 1",
    "sources/table/query": "select * from salaries",
    "sources/table/connection": "crm",
    "sources/script/extractor": EXTRACT + "# changed\n",
    "sources/script/connection": "erp",
    "connections/erp": "postgresql://reader@127.0.0.1:2/erp",
    "connections/crm": "postgresql://reader:secret@127.0.0.1:1/crm",
}


@pytest.fixture
def modeller(reference_tables, client_of):
    activate_flow(Flow.model_validate(FLOW), "dana")
    return client_of("modeller")


def changed(path, value):
    """A flow of the one object that the path leads into."""
    flow = node = copy.deepcopy(FLOW)
    *keys, last = path.split("/")
    for key in keys:
        node = node.setdefault(key, {})
    node[last] = value
    kind, name = path.split("/")[:2]
    return {kind: {name: flow[kind][name]}}


def drafted(path, value):
    flow = Flow.model_validate(changed(path, value))
    (reference,) = flow.references()
    with locked_catalog():
        definition = Definition.objects.get_or_create(**reference._asdict())[0]
        save_draft(definition, Draft(flow.get(reference)), "dana")
    return definition


def hidden(response):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', response.text))


def imported(client, flow):
    file = SimpleUploadedFile("flow.yaml", json.dumps({"format": 1} | flow).encode())
    preview = client.post("/flow-files/import/", {"file": file})
    assert "digest" in hidden(preview), preview.context["preview"].findings
    return client.post("/flow-files/import/", hidden(preview))


def everything():
    rows = Definition.objects.values_list("name", "revision", "active")
    return list(rows), BackgroundTask.objects.count(), AuditEvent.objects.count()


def assert_refused(action):
    before, response = everything(), action()
    assert response.status_code == 403, response.text
    assert "needs the role developer" in response.text
    assert everything() == before


def test_an_import_with_other_code_is_refused_for_a_modeller_and_applied_for_a_developer(modeller, client_of):
    for path, value in CHANGES.items():
        assert_refused(lambda: imported(modeller, changed(path, value)))  # noqa: B023
    developer = client_of("developer")
    assert imported(developer, changed("libraries/tools", "LIMIT = 1")).status_code == 302
    assert "tools" in active_flow().libraries


def test_a_modeller_imports_other_rules_around_the_same_code(modeller):
    flow = changed("transformations/coded/rules/note", "id")
    assert imported(modeller, copy.deepcopy(FLOW) | flow).status_code == 302
    assert active_flow().transformations["coded"].rules["note"].formula == "id"


@pytest.mark.parametrize("path", [path for path in CHANGES if not path.startswith("connections")][::3])
def test_a_modeller_neither_activates_nor_discards_a_developers_draft(modeller, path):
    draft = drafted(path, CHANGES[path])
    for action in ["activate", "discard"] if draft.active else ["activate"]:
        assert_refused(lambda: modeller.post(f"/drafts/{draft.pk}/{action}/", {"revision": draft.revision}))  # noqa: B023


def test_a_modeller_saves_and_activates_a_formula_beside_a_routine_but_saves_no_field_routine(modeller):
    url = "/transformations/coded/rule/?field=note"
    assert_refused(lambda: modeller.post(url, hidden(modeller.get(url)) | ROUTINE_FORM))
    modeller.post(url, hidden(modeller.get(url)) | FORMULA_FORM)
    draft = find("transformations", "coded")
    modeller.post(f"/drafts/{draft.pk}/activate/", {"revision": draft.revision})
    assert active_flow().transformations["coded"].rules["note"].formula == "TOUPPER(id)"


def test_a_modeller_cannot_write_the_routine_of_a_meaning(modeller):
    form = {"name": "mine", "type": "routine", "routine": MEANING, "language": "EN"}
    assert_refused(lambda: modeller.post("/meanings/-/new/", form))


def test_a_modeller_copies_and_deletes_only_what_holds_no_code_and_may_rename_either(modeller):
    assert_refused(lambda: modeller.post("/objects/transformations/coded/copy/", {"name": "twin"}))
    assert_refused(lambda: modeller.post("/objects/transformations/coded/delete/"))
    assert modeller.post("/objects/transformations/plain/copy/", {"name": "twin"}).status_code == 302
    assert modeller.post("/objects/transformations/twin/delete/").status_code == 302
    assert modeller.post("/objects/transformations/coded/rename/", {"name": "other"}).status_code == 302
    assert active_flow().transformations["other"].start_routine.python == START


def test_a_modeller_cannot_restore_a_version_or_a_draft_with_other_code(modeller):
    drafted("transformations/coded/start_routine", START + "# set aside\n")
    activate_flow(Flow.model_validate(changed("transformations/coded/start_routine", None)), "dana")
    url, definition = "/history/transformations/coded/?to=1", find("transformations", "coded")
    assert_refused(lambda: modeller.post(url, hidden(modeller.get(url)) | {"restore": "1"}))
    aside = f"/drafts/{definition.pk}/replaced/{definition.replaced_drafts.get().pk}/"
    assert_refused(lambda: modeller.post(aside, {"restore": "1"}))
    assert_refused(lambda: modeller.post(aside))
    assert read_draft(definition).spec.start_routine is None


def test_a_modeller_simulates_active_code_but_not_a_developers_draft(modeller):
    assert modeller.post("/transformations/coded/simulation/").status_code == 302
    drafted("transformations/plain/start_routine", START)
    assert_refused(lambda: modeller.post("/transformations/plain/simulation/"))
    assert_refused(lambda: modeller.post("/loads/load_plain/simulation/"))


def test_a_modeller_checks_an_active_extractor_but_not_its_draft(modeller):
    settings = {"mode": "full", "package_size": 5, "packages": 1}
    assert modeller.post("/sources/script/check/", settings).status_code == 302
    drafted("sources/script/extractor", EXTRACT + "# changed\n")
    assert_refused(lambda: modeller.post("/sources/script/check/", settings))


def test_a_routine_that_a_modeller_types_into_the_panel_is_not_run_on_the_sample(modeller):
    modeller.post("/transformations/plain/sample/")
    columns = {"id": ["a"], "note": ["b"], "RECORDMODE": [""]}
    BackgroundTask.objects.update(result={"columns": columns}, ended_at="2026-01-01T00:00Z")
    shown = modeller.post("/transformations/plain/sample/rule/?field=note", ROUTINE_FORM)
    assert "That would run the routine for note" in shown.text
    assert not BackgroundTask.objects.filter(kind="rule_values").exists()


@pytest.mark.parametrize("page", ["/transformations/", "/transformations/coded/"])
def test_only_a_developer_is_offered_a_new_routine_and_anyone_reads_an_old_one(modeller, client_of, page):
    new, old = (f'href="/transformations/coded/routines/{kind}_routine/"' for kind in ("end", "start"))
    assert new in client_of("developer").get(page).text
    seen = modeller.get(page).text
    assert new not in seen
    assert old in seen
