import json
import re

import pytest

from etlapp.modeling.catalog import active_flow, find
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlapp.modeling.transformations.editing import Workbench
from etlapp.workbench.forms.rules.rule_types import form_showing
from etlcore.definitions.transformations import Rule

PAGE = "/transformations/to_orders/"


@pytest.fixture
def client(shop, admin_client):
    return admin_client


def bench():
    return Workbench.open(find("transformations", "to_orders"))


def hidden(response, name):
    return re.search(rf'name="{name}" value="([^"]*)"', response.text)[1]


def submit(client, address, **data):
    return client.post(address, {"base": hidden(client.get(address), "base")} | data)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("UNIT", "direct"),
        ("NO_SUCH_FIELD", "formula"),
        ("1 +", "formula"),
        ("CUNIT_OUT(UNIT, 'DE')", "conversion"),
        ("ALPHA_OUT(ID, 1)", "formula"),
        ("ALPHA_OUT(ID & ID)", "formula"),
        ({"formula": "ALPHA_OUT(ID)", "on_miss": "warn"}, "formula"),
        ("CURRENCY_SHIFT(AMOUNT, CURRENCY)", "currency_shift"),
        ("CURRENCY_SHIFT(AMOUNT, 'JPY')", "formula"),
        ("CURRENCY_SHIFT(AMOUNT) * 2", "formula"),
        ("DATE_FORMAT(DAY, ' D ')", "formula"),
        ("DATE_FORMAT(DAY, 'D ''YY')", "date_format"),
        ("MEANING(STATUS)", "meaning"),
        ({"formula": "LOOKUP(customers.city, ALPHA_IN(CUSTOMER, 6))", "on_miss": "warn"}, "lookup"),
        ("LOOKUP(prices.band, CURRENCY, STATUS)", "lookup"),
        ("LOOKUP(prices.band, CURRENCY, STATUS, DAY)", "formula"),
        ("LOOKUP_AT(customers.city, DAY, CUSTOMER)", "formula"),
        ("LOOKUP(gone.city, CUSTOMER)", "formula"),
        ("LOOKUP()", "formula"),
        ({"constant": " a "}, "constant"),
        ({"constant": ""}, "constant"),
    ],
)
def test_opening_a_rule_and_saving_it_changes_nothing(shop, content, kind):
    rule, opened = Rule.model_validate(content), bench()
    form = form_showing(opened, opened.target["note"], rule)
    posted = type(form)(opened, form.field, {field.name: field.value() for field in form}, True)
    assert (form.key, posted.errors) == (kind, {})
    assert posted.rule() == rule


def test_a_rule_with_a_bad_type_is_not_saved_and_says_why(client):
    answer = submit(
        client, f"{PAGE}rule/?field=note", shown_type="direct", source="ID", target_type="varchar"
    )
    assert "is no type" in answer.text
    assert not bench().definition.has_draft


def test_a_stale_rule_is_refused_but_another_rule_s_change_does_not_matter(client):
    address, form = f"{PAGE}rule/?field=note", {"shown_type": "direct", "target_type": "char(40)"}
    base = hidden(client.get(address), "base")
    with locked_catalog():
        bench().with_rule("", "day", Rule(formula="DAY")).save("grace")
    client.post(address, form | {"base": base, "source": "ID"})
    assert "<ins>UNIT</ins>" in client.post(address, form | {"base": base, "source": "UNIT"}).text
    assert (bench().rule("", "note").formula, bench().rule("", "day").formula) == ("ID", "DAY")


@pytest.mark.parametrize("action", ["activate", "discard"])
def test_nobody_activates_or_discards_edits_that_they_have_not_seen(client, action):
    revision = hidden(client.get(PAGE), "revision")
    with locked_catalog():
        bench().with_rule("", "day", Rule(formula="DAY")).save("grace")
    answer = client.post(f"/drafts/{bench().definition.pk}/{action}/", {"revision": revision}, follow=True)
    assert "grace has changed this" in answer.text
    assert bench().definition.has_draft


def test_check_counts_the_problems_of_what_uses_the_changed_target(client, apply):
    apply(
        "format: 1\ntransformations: {other: {source: order_file, target: orders, rules: {id: ID, day: DAY}}}"
    )
    check = f"/drafts/{bench().definition.pk}/check/"
    assert "no errors and no warnings" in client.post(check, follow=True).text
    submit(client, f"{PAGE}rule/?field=day", shown_type="direct", source="AMOUNT", target_type="dec(9,2)")
    answer = client.post(check, follow=True)
    assert "1 error and" in answer.text
    assert "/transformations/other/?field=day" in answer.text


def test_a_rule_whose_field_the_target_has_lost_can_be_removed(client, shop, apply):
    with locked_catalog():
        bench().with_rule("", "note", Rule(formula="ID")).save("grace")
    apply(shop.replace("      note: char(40)\n", ""))
    assert "can only be removed" in client.get(f"{PAGE}?field=note").text
    submit(client, f"{PAGE}rule/?field=note", remove="1")
    assert not bench().definition.has_draft


def test_a_field_that_was_unticked_is_not_proposed_again(client):
    address = f"{PAGE}routines/end_routine/"
    code = "def end_routine(result_package, ctx):\r\n    result_package['note'] = 'x'\r\n"
    submit(client, address, language="python", code=code)
    assert bench().spec.end_routine_fields == ("note",)
    assert "\r" not in bench().spec.end_routine.python
    assert "end_routine_fields" in submit(client, address, language="python", code=code).text
    assert bench().spec.end_routine_fields == ()


def test_an_sql_routine_and_a_field_routine_are_saved_from_the_editor(client):
    submit(client, f"{PAGE}routines/start_routine/", language="sql", code="SELECT * FROM source_package")
    code = "def rule(source_fields, ctx):\n    return source_fields.ID\n"
    submit(client, f"{PAGE}routines/rule/?field=note", language="python", code=code)
    assert bench().spec.start_routine.content() == {"sql": "SELECT * FROM source_package"}
    assert (bench().rule("", "note").routine, bench().problems()) == (code, [])


def test_a_tab_from_before_the_expert_routine_cannot_bring_rules_back(client):
    rule, start = f"{PAGE}rule/?field=note", f"{PAGE}routines/start_routine/"
    bases = [hidden(client.get(address), "base") for address in (rule, start)]
    client.post(f"{PAGE}expert/")
    form = {"shown_type": "initial", "target_type": "text", "language": "python", "code": "x"}
    for address, base in zip((rule, start), bases, strict=True):
        assert "takes the place" in client.post(address, form | {"base": base}).text
    assert (bench().spec.rules, bench().spec.start_routine) == ({}, None)


ROUTINE = "def meaning(value, ctx):\n    return value\n"
CONVERT = "def convert(value, ctx):\n    return value\n"


@pytest.mark.parametrize(
    ("kind", "form", "content"),
    [
        (
            "meanings",
            {
                "type": "mapping",
                "values": json.dumps({"languages": ["EN"], "rows": [["01", "One"], ["", ""]]}),
            },
            {"type": "mapping", "values": {"01": "One"}},
        ),
        (
            "meanings",
            {"type": "routine", "routine": ROUTINE, "store": "orders"},
            {"type": "routine", "routine": ROUTINE},
        ),
        (
            "conversions",
            {
                "input_way": "formula",
                "input_formula": "TOUPPER(VALUE)",
                "output_way": "routine",
                "output_routine": CONVERT,
            },
            {"input": "TOUPPER(VALUE)", "output": {"routine": CONVERT}},
        ),
        (
            "infoobjects",
            {"type": "NUMC (4)", "conversion": "ALPHA", "meaning": "statuses", "key_figure": "False"},
            {"type": "numc(4)", "conversion": "ALPHA", "meaning": "statuses", "key_figure": False},
        ),
    ],
)
def test_an_object_is_created_listed_shown_and_deleted(client, kind, form, content):
    answer = submit(client, f"/{kind}/-/new/", name="mine", activate="1", **form)
    assert getattr(active_flow(), kind)["mine"].content() == content
    assert answer["HX-Redirect"] in client.get(f"/{kind}/").text
    shown = client.get(answer["HX-Redirect"]).context["form"]
    values = {field.name: field.value() for field in shown if field.value() is not None}
    assert "Saved" in submit(client, answer["HX-Redirect"], **values).text
    assert not find(kind, "mine").has_draft
    client.post(f"/objects/{kind}/mine/delete/")
    assert client.get(answer["HX-Redirect"]).status_code == 404


@pytest.mark.parametrize(
    ("form", "says"),
    [
        ({"name": "Statuses"}, "already"),
        ({"name": "a/b"}, "cannot be a name"),
        ({"values": '{"languages": ["EN"], "rows": [["A", "x"], ["A", "y"]]}'}, "again in row 2"),
        ({"values": '{"languages": ["EN", ""], "rows": [["A", "x", "y"]]}'}, "a language of its own"),
    ],
)
def test_a_form_that_cannot_be_saved_says_why(client, form, says):
    sound = {"name": "mine", "type": "domain", "values": '{"languages": ["EN"], "rows": [["A", "x"]]}'}
    assert says in submit(client, "/meanings/-/new/", **sound | form).text
    assert Definition.objects.filter(kind="meanings").count() == 1


def test_a_library_that_does_not_compile_stays_a_draft(client):
    submit(client, "/libraries/notes/", code="x = 1\ndef broken(:\n", activate="1")
    page = client.get("/libraries/notes/").text
    assert "Not activated" in page
    assert 'data-problem-of="id_code" data-line="2"' in page
    assert find("libraries", "notes").active.number == 1


def test_the_built_in_conversion_routines_are_listed(client):
    page = client.get("/conversions/").text
    for name in ("ALPHA", "MATN1", "CUNIT", "ISOLA", "GJAHR", "PERI6", "PERI7", "INVDT"):
        assert f"{name}_IN(" in page
        assert f"{name}_OUT(" in page


def test_users_text_stays_text(client, shop, apply):
    markup = "</script><b>"
    apply(shop.replace("DAY: date", f'"{markup}": {{type: date, label: "{markup}"}}').replace("Open", markup))
    with locked_catalog():
        bench().with_rule("", "note", Rule(formula=markup)).save(markup)
    for address in (
        f"{PAGE}?field=note",
        f"{PAGE}?field=id",
        f"{PAGE}routines/start_routine/",
        "/meanings/statuses/",
    ):
        page = client.get(address).text
        assert markup not in page
        assert "&lt;/script&gt;&lt;b&gt;" in page


def test_a_type_that_the_stored_data_forbids_shows_at_its_rule_and_can_be_taken_back(client, shop, apply):
    apply(shop.replace("note: char(40)", "note: {infoobject: customer}"))
    Definition.objects.filter(name="orders").update(holds_data=True)
    address = f"{PAGE}rule/?field=note"
    submit(client, address, shown_type="initial", target_type="char(2)")
    assert "holds data" in client.get(address).text
    submit(client, address, shown_type="initial", target_type="char(6)")
    assert bench().draft.target_changes == {}
