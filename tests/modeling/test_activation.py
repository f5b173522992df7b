import pytest

from etlapp.modeling.activation import activate_draft, activate_flow
from etlapp.modeling.catalog import active_flow, find, flow_of, versions_needed
from etlapp.modeling.drafts import Draft, discard_draft, read_draft, save_draft
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition, ReplacedDraft
from etlapp.modeling.objects.usage import delete_definition
from etlapp.modeling.transformations.editing import Workbench
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.transformations import Library, Rule, Transformation
from etlcore.errors import DefinitionError, LoadlightError


def bench():
    return Workbench.open(find("transformations", "to_orders"))


def active_rule(field):
    return active_flow().transformations["to_orders"].rules[field].content()


def test_an_edit_is_not_active_until_it_is_activated(shop):
    with locked_catalog():
        bench().with_rule("", "amount", Rule(formula="AMOUNT * 2")).save("grace")
    assert active_rule("amount") == "AMOUNT"
    (version,) = activate_draft(bench().definition, "grace").changed
    assert (version.number, active_rule("amount"), bench().definition.has_draft) == (2, "AMOUNT * 2", False)
    assert version.definition.versions.get(number=1).content["rules"]["amount"] == "AMOUNT"


def test_an_edit_that_is_undone_leaves_no_draft(shop):
    with locked_catalog():
        bench().with_rule("", "amount", Rule(initial=True)).save("grace")
        bench().with_rule("", "amount", Rule(formula="AMOUNT")).save("grace")
    assert not bench().definition.has_draft


def test_a_faulty_draft_is_kept_and_refused(shop):
    with locked_catalog():
        bench().with_rule("", "amount", Rule(formula="AMUONT")).save("grace")
    with pytest.raises(DefinitionError, match="AMUONT"):
        activate_draft(bench().definition, "grace")
    assert (active_rule("amount"), bench().rule("", "amount").formula) == ("AMOUNT", "AMUONT")


def test_the_rows_of_a_draft_hold_all_that_a_transformation_can_say(shop):
    content = {
        "source": "order_file",
        "target": "orders",
        "global_part": "X = 1\n",
        "start_routine": {"sql": "SELECT 1"},
        "rules": {"z": {"constant": ""}, "a": {"initial": True}, "m": {"formula": "F", "on_miss": "warn"}},
        "rule_groups": {"second": {"z": {"routine": "code", "aggregation": "sum"}}, "first": {}},
        "end_routine_fields": ["b", "a"],
        "end_routine": "",
        "expert_routine": "code",
        "expert_aggregation": {"y": "max", "x": "min"},
    }
    assert set(content) == set(Transformation.model_fields)
    with locked_catalog():
        save_draft(bench().definition, Draft(Transformation.model_validate(content)), "grace")
    assert str(bench().spec.content()) == str(content)


def test_a_change_that_would_break_an_active_user_is_refused(shop, refused):
    ((line, text),) = refused("""
        format: 1
        sources:
          order_file: {type: file, fields: {ID: char(8), CURRENCY: char(5)}}
        """)
    assert line is None
    assert "transformations.to_orders.rules.amount" in text
    assert "the file would break it" in text


def test_a_store_with_data_refuses_a_narrower_field_also_through_its_infoobject(shop, apply, refused):
    apply(shop.replace("customer: {type: char(6)", "customer: {type: char(7)"))
    Definition.objects.filter(kind="stores").update(holds_data=True)
    ((_, text),) = refused("format: 1\ninfoobjects: {customer: {type: char(5), master_data: customers}}")
    assert text.startswith("stores.customers.fields.customer")
    assert apply(shop.replace("customer: {type: char(6)", "customer: {type: char(9)")).activation.changed


def test_a_built_in_store_cannot_be_redefined(refused):
    problems = refused("format: 1\nstores:\n  TCURX: {type: append, fields: {A: int}}")
    assert any(line == 3 and "built in" in text for line, text in problems)


def test_changes_to_the_target_wait_for_their_own_transformation(shop, apply):
    apply("format: 1\ntransformations: {other: {source: order_file, target: orders, rules: {id: ID}}}")
    with locked_catalog():
        bench().with_target_fields({"status": FieldSpec(type="char(20)")}).save("grace")
    other = Workbench.open(find("transformations", "other"))
    with locked_catalog():
        other.with_rule("", "day", Rule(formula="DAY")).save("ada")
    activate_draft(other.definition, "ada")
    assert str(active_flow().structure("orders")["status"].type) == "char(3)"
    assert [version.definition.name for version in activate_draft(bench().definition, "grace").changed] == [
        "orders"
    ]
    assert str(active_flow().structure("orders")["status"].type) == "char(20)"
    assert not bench().definition.has_draft


def test_discarding_drops_the_changes_to_the_target_too(shop):
    with locked_catalog():
        bench().with_target_fields({"status": FieldSpec(type="char(20)")}).save("grace")
        discard_draft(bench().definition, "grace")
    assert str(bench().target["status"].type) == "char(3)"


def test_an_apply_that_does_not_change_an_object_leaves_its_draft(shop, apply):
    with locked_catalog():
        bench().with_rule("", "amount", Rule(formula="AMOUNT * 2")).save("grace")
    assert apply(shop).warnings == []
    assert bench().rule("", "amount").formula == "AMOUNT * 2"


def test_a_draft_that_an_apply_replaces_can_be_restored(shop, apply, admin_client):
    with locked_catalog():
        bench().with_rule("", "amount", Rule(formula="AMOUNT * 2")).save("grace")
    (warning,) = apply(shop.replace("amount: AMOUNT", "amount: AMOUNT * 3")).warnings
    assert "grace" in warning
    assert bench().rule("", "amount").formula == "AMOUNT * 3"
    address = f"/drafts/{bench().definition.pk}/replaced/{ReplacedDraft.objects.get().pk}/"
    assert address in admin_client.get("/transformations/to_orders/").text
    admin_client.post(address, {"restore": ""})
    assert (bench().rule("", "amount").formula, active_rule("amount")) == ("AMOUNT * 2", "AMOUNT * 3")


def test_a_plan_follows_a_rule_to_the_master_data_that_it_newly_needs(shop, apply):
    apply(shop.replace("amount: AMOUNT", "note: CUSTOMER.city"))
    apply("""
        format: 1
        infoobjects: {customer: {type: char(6), master_data: clients}}
        stores: {clients: {type: standard, key: [id], fields: {id: char(6), city: char(9)}}}
        """)
    assert set(flow_of(versions_needed([find("loads", "load_orders")])).stores) == {"clients", "orders"}


def test_an_object_in_use_cannot_be_deleted_even_if_only_a_draft_uses_it(shop, apply):
    apply("format: 1\nlibraries: {spare: 'X = 1'}")
    with locked_catalog():
        bench().with_settings(global_part="import spare\n").save("grace")
    for name in ("notes", "spare"):
        with pytest.raises(LoadlightError, match='used by transformation "to_orders"'):
            delete_definition(find("libraries", name), "grace")


def test_a_deleted_name_goes_on_with_its_version_numbers(apply):
    apply("format: 1\nlibraries: {spare: 'X = 1'}")
    delete_definition(find("libraries", "spare"), "grace")
    assert not active_flow().libraries
    flow = active_flow().model_copy(update={"stores": {}, "libraries": {"spare": Library(code="X = 2")}})
    (version,) = activate_flow(flow, "grace").changed
    assert (version.number, read_draft(version.definition).spec.code) == (2, "X = 2")


def test_an_unknown_name_offers_the_nearest(shop):
    with pytest.raises(LoadlightError, match='Did you mean "load_orders"'):
        find("loads", "load_oders")
