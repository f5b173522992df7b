import pyarrow.compute as pc

from etlcore.formulas.language import terms
from etlcore.formulas.language.entries import Call, Group
from etlcore.formulas.language.terms import Term, numc

GROUP = Group("Fiscal periods")


def _period(call: Call, value: Term, digits: int) -> Term:
    return terms.retyped(terms.to_code(value, call.node.value), numc(digits))


@GROUP.define(
    "DATE_FISCPER(date: date, variant: text)",
    "The fiscal year and period, as YYYYPPP.",
    "DATE_FISCPER('2024-02-15', 'V3')",
    "2023011",
)
def date_fiscper(call: Call, day: Term, variant: Term) -> Term:
    return call.reading(numc(7), lambda data, *columns: data.fiscal.periods(*columns), day, variant)


@GROUP.define(
    "DATE_FISCPER3(date: date, variant: text)",
    "The fiscal period alone, as PPP.",
    "DATE_FISCPER3('2024-02-15', 'V6')",
    "008",
)
def date_fiscper3(call: Call, day: Term, variant: Term) -> Term:
    return date_fiscper(call, day, variant).then(
        numc(3), lambda periods: pc.utf8_slice_codeunits(periods, 4, 7)
    )


@GROUP.define(
    "DATE_FISCYEAR(date: date, variant: text)",
    "The fiscal year.",
    "DATE_FISCYEAR('2024-08-15', 'V6')",
    "2025",
)
def date_fiscyear(call: Call, day: Term, variant: Term) -> Term:
    return date_fiscper(call, day, variant).then(
        numc(4), lambda periods: pc.utf8_slice_codeunits(periods, 0, 4)
    )


@GROUP.define(
    "FISCPER_CALMONTH(period: any, variant: text)",
    "The calendar month of a fiscal period, as YYYYMM. Special periods fall in the year's last month, and "
    "period 000 in its first.",
    "FISCPER_CALMONTH('2023014', 'V3')",
    "202403",
)
def fiscper_calmonth(call: Call, period: Term, variant: Term) -> Term:
    return call.reading(
        numc(6), lambda data, *columns: data.fiscal.months(*columns), _period(call, period, 7), variant
    )


@GROUP.define(
    "CALMONTH_FISCPER(month: any, variant: text)",
    "The fiscal period in which the 15th of a calendar month lies.",
    "CALMONTH_FISCPER('202402', 'V6')",
    "2024008",
)
def calmonth_fiscper(call: Call, month: Term, variant: Term) -> Term:
    middle = _period(call, month, 6).then(
        terms.TEXT,
        lambda months: pc.if_else(
            pc.equal(months, "000000"), "", pc.binary_join_element_wise(months, "15", "")
        ),
    )
    return date_fiscper(call, terms.retyped(middle, terms.DATE), variant)
