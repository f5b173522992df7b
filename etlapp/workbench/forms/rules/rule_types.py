"""The rule types that the panel offers, and which of their forms shows a given rule."""

from contextlib import suppress

from etlapp.modeling.transformations.editing import Workbench
from etlapp.workbench.forms.rules import calls, plain
from etlapp.workbench.forms.rules.plain import RuleForm
from etlcore.definitions.transformations import Rule
from etlcore.fields import Field
from etlcore.formulas.language.syntax import FormulaError, parse

RULE_FORMS: dict[str, type[RuleForm]] = {
    form.key: form
    for form in (
        plain.DirectForm,
        plain.ConstantForm,
        plain.InitialForm,
        plain.FormulaForm,
        plain.FieldRoutineForm,
        calls.ConversionForm,
        calls.CurrencyShiftForm,
        calls.CurrencyTranslationForm,
        calls.UnitForm,
        calls.DateFormatForm,
        calls.TimeFormatForm,
        calls.MeaningForm,
        calls.LookupForm,
        plain.AttributeForm,
    )
}


def form_showing(bench: Workbench, field: Field, rule: Rule | None) -> RuleForm:
    """The most particular form that can write the rule again. The formula's form takes any expression."""
    if rule is None:
        return plain.DirectForm(bench, field, {}, False)
    tree = None
    with suppress(FormulaError):
        tree = parse(rule.formula) if rule.formula else None
    settings = {"aggregation": rule.aggregation, "on_miss": rule.on_miss}
    for kind in sorted(RULE_FORMS.values(), key=lambda kind: kind is plain.FormulaForm):
        blank = kind(bench, field, {}, False)
        keeps_miss_choice = rule.formula is None or rule.on_miss == "empty" or "on_miss" in blank.fields
        if keeps_miss_choice and (values := blank.read(rule, tree)) is not None:
            return kind(bench, field, values | settings, False)
    raise AssertionError("A rule has a formula, a constant or a routine, or is initial.")
