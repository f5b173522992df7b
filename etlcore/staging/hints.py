"""What a column's header says about its values. One month's values do not tell a code from an amount."""

import re
from typing import Literal

Hint = Literal["code", "label", "date", "amount", "price", "quantity", "count"]

_MONTHS = (
    "jan(uary?)?|feb(ruary?)?|mar(ch)?|mär|märz|mrz|apr(il)?|ma[iy]|jun[ei]?|jul[iy]?|aug(ust)?|"
    "sep(t|tember)?|o[ck]t(ober)?|nov(ember)?|de[cz](ember)?"
)
# Each pattern is a whole word. German and databases join words, so some may have any beginning.
_WORDS: dict[Hint, str] = {
    "code": (
        r"id|key|code|no|nr|num|number|account|acct|cent(re|er)|zip|postcode|plz|phone|iban|ean|gtin|sku|ref|"
        r"reference|year|period|version|\w*(nummer|nr|konto|stelle|schlüssel|kreis|jahr|periode)|"
        r"\w{4,}(id|code|number|account|cent(re|er)|period|year)|"
        r"bukrs|kostl|hkont|racct|prctr|werks|vbeln|buzei|gjahr|poper|monat|compte|cuenta|conto|código"
    ),
    # What these name is a code if it is a whole number, and else what was paid for it.
    "label": (
        r"invoice|order|document|doc|voucher|customer|vendor|supplier|material|product|article|item|line|"
        r"company|plant|division|department|project|employee|branch|store|shop|type|group|class|month|week|"
        r"quarter|beleg|kunde|lieferant|artikel|werk|auftrag|position"
    ),
    "date": r"date|day|dated|due|\w*datum|\w{2,3}dat|date(to|from)|\w{3,}date|fecha|stichtag",
    "amount": (
        r"amounts?|amt|balance|total|sum|value|net|gross|debit|credit|sales|revenue|costs?|fees?|tax|"
        r"vat|budget|actuals?|plan|forecast|salary|paid|payment|discount|profit|income|expenses?|eur|usd|gbp|chf|"
        r"\w*(amount|paid|balance)|"
        r"\w*(betrag|saldo|summe|wert|umsatz|kosten|steuer)|netto|brutto|soll|haben|ist|"
        r"\w\wbtr|netwr|[htk]sl|montant|solde|importe|importo|bedrag|belopp|kwota|valor"
    ),
    "price": r"price|rate|percent|percentage|pct|factor|\w*(preis|kurs|price)|prix|precio",
    "quantity": r"qty|\w*quantity|hours|weight|volume|stock|units|fte|\w*(menge|stunden|gewicht|bestand)",
    "count": r"n|count|headcount|days|anzahl",
}
_PERIOD = re.compile(
    rf"(?i)(({_MONTHS})\.?|[qph] ?[0-9]{{1,2}}|fy)?[ ./'-]*((19|20)?[0-9]{{2}})?|"
    r"(19|20)[0-9]{2}[ ./-]?(q[1-4]|[0-9]{1,3})([./-][0-9]{1,2}( 00:00:00)?)?|"
    r"([0-9]{1,2}[./-]){1,2}(19|20)[0-9]{2}|[0-9]"
)


def is_period(header: str) -> bool:
    """As 2024, Jan, Q1 2024 or 2024-01."""
    return any(map(str.isalnum, header)) and bool(_PERIOD.fullmatch(header))


def hint_of(header: str) -> Hint | None:
    """The last word that says anything counts: a value date is a date, and an order value an amount."""
    if is_period(header):
        return "amount"
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower()
    if re.match(r"(number|no\.?) of ", spaced):
        return "count"
    head = re.split(r"[ _](?:in|per|of|by|for)[ _]|\(", spaced)[0]
    for text in (head, spaced):
        words = [word[-40:] for word in re.findall(r"[^\W\d_]+", text)]
        hints = [hint for word in words for hint, pattern in _WORDS.items() if re.fullmatch(pattern, word)]
        if "amount" in hints and hints[-1] in ("label", "date") and words[-1] in ("due", "month", "day"):
            return "amount"
        if hints:
            return hints[-1]
    return None
