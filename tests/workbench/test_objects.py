"""Copying, renaming and deleting, where no request has run."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlapp.modeling.activation import activate_draft, activate_flow
from etlapp.modeling.catalog import active_flow, active_versions, find
from etlapp.modeling.drafts import read_draft
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlapp.modeling.transformations.editing import Workbench
from etlcore.checks.flow import check_flow
from etlcore.checks.needs import needs
from etlcore.definitions.flow import Flow, Reference
from etlcore.definitions.transformations import Routine, Rule
from etlcore.formulas.language.naming import with_renamed
from etlcore.formulas.language.syntax import parse, written_name, written_text
from tests.support.workbench import OBJECTS, rename


def inbound():
    return Workbench.open(find("transformations", "inbound"))


def test_every_kind_is_renamed_with_all_that_names_it(developer):
    assert {kind for kind, _ in OBJECTS} == set(Flow.model_fields)
    for kind, name in OBJECTS:
        assert developer.get(rename(developer, kind, name, f"{name}2").url).status_code == 200
    flow = active_flow()
    assert all(
        flow.get(Reference(kind, f"{name}2")) and not flow.get(Reference(kind, name))
        for kind, name in OBJECTS
    )
    assert not [problem for problem in check_flow(flow) if not problem.is_warning]
    assert flow.transformations["inbound2"].rules["note"].formula == (
        "lookup(clients2.city, CLIENT) & 'clients' &\n MEANING(STATE, states2) & LOUD2_OUT(STATE)"
    )
    assert flow.chains["nightly2"].steps["then"].load == "export2"
    for reference, version in active_versions().items():
        assert {Reference(*need) for need in version.needs} == needs(flow, reference)
    assert not Definition.objects.filter(has_draft=True)


@given(st.text("aB_-1é", min_size=1, max_size=6), st.text("\n 'x(\"é𝄞", max_size=8))
def test_a_formula_keeps_its_texts_whatever_the_names(name, text):
    formula = f"{written_text(text)} & LOOKUP(({written_name(name)}.a), {written_text(name)})"
    renamed = parse(with_renamed(formula, Reference("stores", name.upper()), "new-one"))
    assert [node.value for node in renamed.walk()] == ["", text, "LOOKUP", "new-one", name]


def test_a_rename_reaches_drafts_and_leaves_them_drafts(developer):
    with locked_catalog():
        inbound().with_rule("", "city", Rule(formula="LOOKUP(clients.city, 'X')")).save("grace")
    rename(developer, "stores", "clients", "key-accounts")
    assert inbound().spec.rules["city"].formula == "LOOKUP(\"key-accounts\".city, 'X')"
    assert inbound().active.transformations["inbound"].rules["city"].formula == "CLIENT.city"
    assert not inbound().problems()


@pytest.mark.parametrize(
    ("kind", "name", "routine", "line"),
    [
        ("stores", "clients", {"python": "# clients\ndef end_routine(p, ctx):\n    ctx.read('clients')"}, 3),
        ("stores", "clients", {"sql": "SELECT r.*\nFROM result_package r, Clients"}, 2),
        ("libraries", "tools", {"python": "\nimport tools"}, 2),
        ("conversions", "loud", {"python": "def end_routine(p, ctx):\n    ctx.formula('LOUD_OUT(a)', p)"}, 2),
    ],
)
def test_code_that_names_an_object_stops_its_rename_at_the_line(developer, kind, name, routine, line):
    with locked_catalog():
        inbound().with_settings(end_routine=Routine(**routine)).save("grace")
    before = active_flow()
    page = rename(developer, kind, name, "other")
    assert [url for *_, url, _ in page.context["lines"]] == [
        f"/transformations/inbound/routines/end_routine/#L{line}"
    ]
    assert active_flow() == before


@pytest.mark.parametrize(
    ("kind", "name", "to", "says"),
    [
        ("stores", "sales", "REPORT", "already"),
        ("stores", "sales", "tcurx", "already"),
        ("loads", "export", "nightly", "already"),
        ("stores", "sales", "a/b", "cannot be a name"),
        ("libraries", "tools", "json", "installed module"),
    ],
)
def test_a_name_that_cannot_be_used_changes_nothing(developer, kind, name, to, says):
    before = active_flow()
    assert says in rename(developer, kind, name, to).text
    assert active_flow() == before


def test_every_kind_is_copied_and_the_copy_deleted(developer):
    for kind, name in dict(OBJECTS[::-1]).items():
        page = developer.post(f"/objects/{kind}/{name}/copy/", {"name": "twin"}, follow=True)
        assert f"/objects/{kind}/twin/delete/" in page.text
        twin, original = Definition.objects.get(kind=kind, name="twin"), find(kind, name).active.content
        if kind == "loads":
            del original["schedule"]
        assert json.dumps(read_draft(twin).spec.content()) == json.dumps(original)
        activate_draft(twin, "ada")
        assert "Deleted" in developer.post(f"/objects/{kind}/twin/delete/", follow=True).text
        assert not active_flow().get(twin.reference)


def test_deleting_what_is_in_use_says_where(developer):
    page = developer.post("/objects/stores/clients/delete/")
    links = re.findall(r'<li><a href="([^"]*)"', page.text)
    assert links == ["/infoobjects/client/", "/transformations/inbound/"]
    assert "clients" in active_flow().stores
    assert developer.post("/objects/stores/TCURX/delete/").status_code == 404


def test_the_name_of_a_deleted_object_can_be_taken(developer):
    activate_flow(Flow.model_validate({"libraries": {"spare": "x = 1"}}), "ada")
    developer.post("/objects/libraries/spare/delete/")
    rename(developer, "libraries", "tools", "spare")
    assert "def same" in active_flow().libraries["spare"].code
