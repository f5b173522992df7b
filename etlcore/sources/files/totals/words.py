"""What a cell says about its row. The patterns suit both Python and Arrow."""

import re

_TOTALS = (
    "totals?|totale|totali|totaux|totales|totais|totaal|totalt|tot|sum|summe|summen|summa|suma|soma|somme|"
    "somma|som|result|ergebnis|résultat|resultado|risultato|resultaat|gesamt|insgesamt|zusammen|"
    "(?:gesamt|end)(?:summe|ergebnis|betrag|total)|eindtotaal|totalsumma|grandtotal|i alt|yhteensä|razem|"
    "ogółem|celkem|součet|spolu|összesen|végösszeg|toplam|ukupno|skupaj|σύνολο|итого|итог|всего|разом|всього|общо"
)
_SUBTOTALS = (
    "sub-? ?totals?|subtotale|subtotaal|sous-total|zwischen(?:summe|ergebnis|total)|teil(?:summe|ergebnis)|"
    "delsumma|delsum|välisumma|mezisoučet|részösszeg|ara toplam"
)
_UNSPACED = "合計|合计|総計|总计|總計|小計|小计|集計|汇总|합계|총계|소계"
_QUALIFIERS = (
    "grand|overall|report|general|général|generale|geral|gran|complessivo|genel|общий|końcowa|celkový"
)
_SIGNS = r"[\s*:.=#/()\[\]_-]"
_LABEL = f"(?:{_TOTALS}|{_SUBTOTALS}|{_UNSPACED})"

# As in "Grand total:", and SAP's asterisks.
WHOLE_LABEL = rf"(?i)^(?:\*+|{_SIGNS}*(?:(?:{_QUALIFIERS}) )?{_LABEL}(?: (?:{_QUALIFIERS}))?{_SIGNS}*)$"
# Also "Total North" and "4000 Ergebnis", but then "Total Energies" too.
ANY_LABEL = rf"(?i)^\*+$|^\*+ |(?:^|{_SIGNS}){_LABEL}(?:$|{_SIGNS})|{_UNSPACED}"

# What a P&L calls the rows that it works out. Records are called so too, so this only backs up the figures.
PROFIT = (
    r"(?i)profit|\bebi?t(?:d?a)?\b|\bmarg(?:in|e|en|ine|em)\b|(?:net|operating) (?:income|loss)|"
    r"r[eéi]sult|ergebnis|gewinn|überschuss|rohertrag|deckungsbeitrag|b[eé]n[eé]fic[ei]o?\b|\butile\b|lucro|"
    r"earnings|surplus|winst|zysk|прибыль|利益|利润"
)

# A row that may be a sum, if its figure says so too.
ANY_SUM = (
    rf"{ANY_LABEL}|{PROFIT.removeprefix('(?i)')}|^net(?:to)?\b|"
    r"balance|saldo|solde|bestand\b|übertrag|(?:brought|carried) forward"
)
# These say plainly what their rows are.
RESULT = (
    r"(?i)^(?:(?:gross|operating|net) (?:profit|loss|result|margin)|(?:operating|net) income|ebi?t(?:d?a)?|"
    r"(?:profit|loss|earnings|result) (?:before|after|for the) [\w ]+|rohertrag|rohgewinn|betriebsergebnis|"
    r"jahresüberschuss|ergebnis (?:vor|nach) [\w ]+|marge brute|résultat (?:net|d.exploitation))"
    r"[^a-z]*(?:loss\))?$"
)
BALANCE = (
    r"(?i)^(?:(?:opening|closing|beginning|ending|starting|previous) (?:cash )?balance|"
    r"balance (?:[bc]/[fd]|brought|carried|forward|per|at|as)|cash[\w ]* at (?:the )?(?:beginning|start|end)|"
    r"(?:anfangs|end|schluss|eröffnungs|tages)(?:saldo|bestand)|(?:alter|neuer) (?:saldo|kontostand)|"
    r"saldovortrag|(?:ancien|nouveau) solde|(?:saldo|solde) (?:ini[tcz]ial|final)e?|(?:begin|eind)saldo)\b"
)
PART = r"(?i)^\W*(?:of which|thereof|davon|darunter|dont|di cui|waarvan|de los cuales|w tym|varav|heraf)\b"
# Not "VAT 19%". It must have a small figure too.
RATIO = r"(?i)^[^\d]*%[^\d]*$|(?:margin|marge|\Bquote|\bratio|per share)$"
CHECK = r"(?i)^(?:difference|differenz|check|écart)$"  # Of a reconciliation, where it is zero.

# Totals carry these, so they make no row a record.
MEASURES = frozenset(
    [
        "€",
        "$",
        "£",
        "¥",
        "₹",
        "AED",
        "ARS",
        "AUD",
        "BGN",
        "BRL",
        "CAD",
        "CHF",
        "CLP",
        "CNY",
        "COP",
        "CZK",
        "DKK",
        "EGP",
        "EUR",
        "GBP",
        "HKD",
        "HUF",
        "IDR",
        "ILS",
        "INR",
        "JPY",
        "KRW",
        "KWD",
        "MXN",
        "MYR",
        "NOK",
        "NZD",
        "PHP",
        "PLN",
        "RON",
        "RUB",
        "SAR",
        "SEK",
        "SGD",
        "THB",
        "TRY",
        "TWD",
        "UAH",
        "USD",
        "VND",
        "ZAR",
        "EA",
        "KG",
        "kg",
        "PC",
        "PCE",
        "ST",
        "STK",
    ]
)

_SIDES = frozenset(
    ["s", "h", "d", "c", "k", "dr", "cr", "db", "debit", "credit", "soll", "haben", "débit", "crédit"]
)
_WORD = re.compile(r"(?:^|\s)[^\s\d_-]{2,}(?:\s|$)")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:\d{2,4})?|.*(?:\b|[A-Za-z])(?:19|20)\d\d\b.*|\d\d?[./]\d\d?[./]\d\d")


def is_wordy(cell: str) -> bool:
    return bool(_WORD.search(cell))


def names_profit(cells: list[str]) -> bool:
    return any(re.search(PROFIT, cell) for cell in cells)


def are_akin(one: str, other: str) -> bool:
    """Whether two labels differ only in their numbers and in one word of several, such as the month."""
    ours, theirs = (re.findall(r"[^\W\d]+(?:/\w)?", each.casefold()) for each in (one, other))
    shared = [word for word, its in zip(ours, theirs, strict=False) if word == its]
    return len(ours) == len(theirs) <= len(shared) + 1 and any(len(word) > 1 for word in shared)


def is_code(cell: str) -> bool:
    """Reports give their totals codes such as 00 and 9999."""
    return bool(re.search("[1-8]", cell)) and not is_wordy(cell)


def is_count(cell: str) -> bool:
    """As in "3 documents", or the share of "100%"."""
    return bool(re.fullmatch(r"\(?\d+ [^\W\d]{4,}\)?|[\d.,]+ ?%", cell))


def is_document(cell: str) -> bool:
    return is_code(cell) and not _PERIOD.fullmatch(cell)


def is_date(cell: str) -> bool:
    """Or a period. Unlike those that `is_document` rules out, RE-2026-17 is none."""
    return bool(
        re.fullmatch(r"\d{1,4}([./-])\d\d?\1\d{1,4}(?:[ T].*)?|20\d\d[./-]\d\d|\d\d?[./-]20\d\d", cell)
    )


def are_opposite_sides(one: str, other: str) -> bool:
    return len({one.casefold(), other.casefold()} & _SIDES) == 2
