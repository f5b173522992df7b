from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlcore.checks.flow import check_flow
from etlcore.definitions.conversions import Meaning
from etlcore.errors import LoadlightError
from etlcore.transform.proposals import propose
from tests.transform.bench import plan_of, routine, run, table

SOURCE = {
    "id": {"type": "char(8)", "conversion": "alpha"},
    "AMOUNT": {"type": "dec(5,2)", "currency": "waers"},
    "WAERS": "char(5)",
    "CARRIER": {"type": "char(2)", "meaning": "airlines"},
    "Flight Day": "date",
    "AT": "time",
    "GDATU": {"type": "numc(8)", "conversion": "INVDT"},
}
TARGET = {
    "id": "char(8)",
    "amount": "dec(5,2)",
    "waers": "char(3)",
    "carrier": "char(2)",
    "flight_day": "date",
    "at": "time",
    "gdatu": "numc(8)",
}
BUTTONS = ["rules", "currency", "conversion", "meaning", "date_format", "time_format"]


def flights(source=SOURCE, target=TARGET, **options):
    airlines = Meaning(type="mapping", values={"AA": "American Airlines"})
    return plan_of(source, target, **options).model_copy(update={"meanings": {"airlines": airlines}})


def press(plan, button, *arguments):
    proposal = propose(plan, plan.transformations["t"], button, *arguments)
    store = plan.stores["target"]
    store = store.model_copy(update={"fields": store.fields | proposal.target_fields})
    update = {"transformations": {"t": proposal.transformation}, "stores": plan.stores | {"target": store}}
    return plan.model_copy(update=update), proposal


def pressed(plan, *buttons):
    for button in buttons:
        plan, _ = press(plan, button)
    return plan


def test_the_buttons_make_rules_and_fields_that_load_the_largest_values():
    rows = [
        ("00001200", "999.99", "JPY", "AA", "20240302", "134500", "79759898"),
        ("A", "123.45", "USDN", "ZX", "", "000000", "79759898"),
    ]
    assert table(run(pressed(flights(), *BUTTONS), rows), *TARGET) == [
        ("1200", 99999, "JPY", "American Airlines", "02.03.2024", "13:45:00", date(2024, 1, 1)),
        ("A", Decimal("0.12345"), "USDN", "(ZX)", "", "00:00:00", date(2024, 1, 1)),
    ]


def test_a_button_says_what_it_changed_and_leaves_what_it_was_given_alone():
    plan = pressed(flights(), "rules")
    _, proposal = press(plan, "currency")
    assert proposal.changes == [
        "amount is now CURRENCY_SHIFT(AMOUNT, WAERS).",
        "amount is widened from dec(5,2) to dec(10,5).",
    ]
    assert (list(proposal.target_fields), proposal.skipped) == (["amount"], [])
    assert plan.transformations["t"].rules["amount"].formula == "AMOUNT"


@settings(max_examples=25)
@given(st.lists(st.sampled_from(BUTTONS), min_size=1, max_size=5))
def test_a_second_press_changes_nothing_and_the_flow_stays_sound(buttons):
    once = pressed(flights(), "rules", *buttons)
    twice, proposal = press(once, buttons[-1])
    assert (twice, proposal.changes) == (once, [])
    assert check_flow(once) == []


def test_ticked_fields_alone_are_changed_and_each_that_is_not_says_why():
    plan, _ = press(flights(), "rules", ["ID", "gdatu", "waers"])
    _, proposal = press(plan, "conversion", ["gdatu", "waers", "amount"])
    assert proposal.changes == ["gdatu is now INVDT_OUT(GDATU).", "gdatu is retyped from numc(8) to date."]
    assert proposal.skipped == [
        "amount: it has no rule yet.",
        "waers: its source field WAERS has no conversion routine.",
    ]


def test_another_format_replaces_the_last():
    plan, proposal = press(pressed(flights(), "rules", "date_format"), "date_format", None, "D MMMM YYYY")
    assert (
        plan.transformations["t"].rules["flight_day"].formula == "DATE_FORMAT(\"Flight Day\", 'D MMMM YYYY')"
    )
    assert proposal.target_fields["flight_day"].type == "char(17)"


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("-AMOUNT", "a formula of its own"),
        ("-CURRENCY_SHIFT(AMOUNT)", "uses CURRENCY_SHIFT already"),
        ("AMONT", "fault"),
    ],
)
def test_a_formula_is_never_rewritten(formula, reason):
    _, proposal = press(flights(rules={"amount": formula}), "currency")
    assert proposal.changes == []
    assert reason in proposal.skipped[0]


def test_rules_in_groups_are_wrapped_and_keep_their_aggregation():
    plan = flights(rule_groups={"net": {"amount": {"formula": "AMOUNT", "aggregation": "sum"}}})
    rule = pressed(plan, "currency").transformations["t"].rule_groups["net"]["amount"]
    assert (rule.formula, rule.aggregation) == ("CURRENCY_SHIFT(AMOUNT, WAERS)", "sum")


def test_a_key_gets_meaningful_values_only_if_it_is_ticked():
    plan = flights(key=["carrier"], rules={"carrier": "CARRIER"})
    assert press(plan, "meaning")[1].changes == []
    assert press(plan, "meaning", ["carrier"])[1].changes[0] == "carrier is now MEANING(CARRIER)."


def test_a_date_that_is_aggregated_stays_a_date():
    plan = flights(rules={"flight_day": {"formula": '"Flight Day"', "aggregation": "max"}})
    assert "must stay date" in press(plan, "date_format")[1].skipped[0]


def test_rules_are_proposed_by_name_or_label_and_never_guessed():
    source = {
        "id": "char(4)",
        "KUNNR": {"type": "char(9)", "label": "Sold-to party"},
        "a_b": "int",
        "ab_": "int",
        "day": "date",
    }
    target = {"id": "int", "sold_to_party": "char(4)", "ab": "int", "other": "int", "day": "bool"}
    plan, proposal = press(flights(source, target), "rules")
    assert plan.transformations["t"].content()["rules"] == {
        "id": "id",
        "sold_to_party": "KUNNR",
        "day": "day",
    }
    assert {name: field.type for name, field in proposal.target_fields.items()} == {
        "sold_to_party": "char(9)",
        "day": "date",
    }
    assert [text.split(":")[0] for text in proposal.skipped] == ["ab", "other"]


@pytest.mark.parametrize(
    ("options", "arguments", "words"),
    [
        ({}, ("date_format", None, "TT.MM.JJJJ"), '"TT" means nothing'),
        ({}, ("rules", ["amont"]), 'Did you mean "amount"?'),
        ({"expert_routine": routine("expert_routine", "pass")}, ("rules",), "expert routine"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(options, arguments, words):
    with pytest.raises(LoadlightError, match=words):
        press(flights(**options), *arguments)
