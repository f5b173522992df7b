from etlcore.formulas.language import terms
from etlcore.formulas.language.entries import Call, Group
from etlcore.formulas.language.exact import Exact
from etlcore.formulas.language.frame import Frame
from etlcore.formulas.language.terms import FLOAT, Term, dec

GROUP = Group("Currencies and units", "Currency")

_MOST_CURRENCY_DECIMALS = 5
_DIGITS_OF_A_RATE = 6


def _currency_of(call: Call, amount: Term) -> Term:
    is_source_field = amount.node.kind == "name" and not amount.node.attribute
    if not (is_source_field and amount.field and amount.field.currency):
        raise amount.refuse(
            'This amount has no currency field. Set its "currency", or add it: CURRENCY_SHIFT(x, currency).'
        )
    return terms.to_text(call.scope.source_field(amount.field.currency, amount.node), "The currency")


@GROUP.define(
    "CURRENCY_SHIFT(amount: number, currency: text?)",
    "The true amount from the one that SAP stores with two decimals. Without a currency it takes the "
    "amount's currency field.",
    "CURRENCY_SHIFT(10.05, 'JPY')",
    "1005",
)
def currency_shift(call: Call, amount: Term, currency: Term | None = None) -> Term:
    code, target = currency or _currency_of(call, amount), call.scope.target.type

    def run(frame: Frame) -> Exact:
        shifted, failures = frame.context.reference.currencies.shift(amount.run(frame), code.run(frame))
        frame.note_lookups()
        frame.reject(failures)
        if target.kind in ("dec", "int", "numc"):
            frame.outcome.has_long_shift[frame.rows] |= shifted.needs_more_than(target.scale)
        return shifted

    result = dec(amount.digits + 2, amount.type.scale + _MOST_CURRENCY_DECIMALS - 2)
    return Term(FLOAT if amount.type == FLOAT else result, run, call.node, is_fraction=True)


@GROUP.define(
    "CURRENCY_TRANSLATE(amount: number, from: text, to: text, date: date, rate_type: text?)",
    "A true amount in another currency, at the rate of that date, rounded to that currency's decimals. The "
    "rate type is M unless given.",
    "CURRENCY_TRANSLATE(1000, 'USD', 'EUR', '2024-03-02')",
    "800",
)
def currency_translate(
    call: Call, amount: Term, source: Term, target: Term, day: Term, rate_type: Term | None = None
) -> Term:
    arguments = (amount, source, target, day, call.or_default(rate_type, "M"))

    def run(frame: Frame) -> Exact:
        amounts, failures = frame.context.reference.currencies.translate(
            *[term.run(frame) for term in arguments]
        )
        frame.note_lookups()
        frame.reject(failures)
        frame.outcome.is_divided[frame.rows] = True
        return amounts

    return Term(
        dec(amount.digits + _DIGITS_OF_A_RATE, _MOST_CURRENCY_DECIMALS), run, call.node, is_fraction=True
    )


@GROUP.define(
    "UNIT_CONVERT(quantity: number, from: text, to: text)",
    "The quantity in another unit of the same dimension. Units are in their stored form.",
    "UNIT_CONVERT(1500, 'G', 'KG')",
    "1.5",
    rule_type="Unit",
)
def unit_convert(call: Call, quantity: Term, source: Term, target: Term) -> Term:
    def run(frame: Frame) -> Exact:
        values = [term.run(frame) for term in (quantity, source, target)]
        quantities, failures = frame.context.reference.units.convert(*values)
        frame.note_lookups()
        frame.reject(failures)
        return quantities

    result = dec(quantity.digits + _DIGITS_OF_A_RATE, quantity.type.scale + _DIGITS_OF_A_RATE)
    return Term(FLOAT if quantity.type == FLOAT else result, run, call.node, is_fraction=True)
