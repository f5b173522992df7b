from decimal import Decimal
from unittest import mock

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from etlcore.messages import MessageError
from etlcore.sources.files.totals import leaving
from tests.sources.files.loading import load

FIELDS = {"account": "text", "doc": "text", "amount": "dec(15,2)"}
HEAD = "account,doc,amount\n"
RECORDS = "4000,1,10.00\n4000,2,20.00\n5000,3,5.00\n"
BY_NAME = {"name": "text", "amount": "dec(15,2)"}


def amounts(loaded):
    assert not loaded.rejected
    return [row[-1] for row in loaded.rows]


def offered(loaded):
    return [each for message in loaded.log.kept if message.kind.type == "W" for each in message.remedies]


def taken(remedy):
    return {remedy.path[-1]: remedy.value}


def green(loaded):
    assert not loaded.log.has("W"), loaded.said("W")
    return amounts(loaded)


@pytest.fixture(params=["short", "long"])
def read(request, load_text, monkeypatch):
    """A long file is read in blocks, and only its start is always scanned."""
    if request.param == "short":
        return load_text
    monkeypatch.setattr(leaving, "START_ROWS", 4)
    monkeypatch.setattr(leaving, "REPORT_ROWS", 4)
    return lambda *arguments, **settings: load_text(*arguments, block=16, **settings)


@pytest.mark.parametrize(
    "body",
    [
        RECORDS + ",,35.00\n",
        RECORDS + "Total,,35\n",
        RECORDS + ",Gesamtergebnis:,35.00\n",
        RECORDS + "Total général,,35.00\n",
        RECORDS + "合計,,35.00\n",
        RECORDS + "ИТОГО,,35.00\n",
        RECORDS + "Total,-,35.00\n",
        "4000,D1,10.00\n4000,D2,20.00\n5000,D3,5.00\nTotal,3,35.00\n",
        "4000,1,10.00\n4000,2,20.00\n4000,*,30.00\n5000,3,5.00\n5000,*,5.00\n,**,35.00\n",
        RECORDS + "Total for March,,35.00\n",
        RECORDS + "Total,3 documents,35.00\n",
        RECORDS + "\n,,35.00\n\nPrinted on 2 March by the ledger,,\nPage 1 of 1\n",
        "Total,,35.00\n" + RECORDS,
        ",,35.00\n" + RECORDS,
        "Total,,35.00\n" + RECORDS + "Total,,35.00\n",
        "4000,1,10.00\n4000,2,20.00\n4000,,30.00\n5000,3,5.00\n5000,,5.00\n,,35.00\n",
        "4000,1,10.00\n4000,2,20.00\n,,30.00\n5000,3,5.00\n,,5.00\n,,35.00\n",
        "4000,1,10.00\n4000,2,20.00\n4000 Ergebnis,,30.00\n5000,3,5.00\nGesamt,,35.00\n",
        "4000,1,10.00\n4000,2,20.00\nKokku,,30.00\n5000,3,5.00\nKokku,,5.00\n,,35.00\n",
        "4000,,30.00\n4000,1,10.00\n4000,2,20.00\n5000,,5.00\n5000,3,5.00\nTotal,,35.00\n",
        "4000,1,10.00\n4000,2,20.00\n4000,,30.00\n5000,3,5.00\n5000,,5.00\nSubtotal,,35.00\n,,35.00\n",
    ],
)
def test_a_total_that_agrees_is_left_out_with_its_subtotals_and_shown(read, body):
    loaded = read(HEAD + body, FIELDS)
    assert green(loaded) == [10, 20, 5]
    assert "The control total on line" in loaded.said()
    assert "(amount 35.00) is left out, and agrees: 3 records." in loaded.said()


def test_the_label_and_other_sums_may_stand_in_undeclared_columns(read):
    content = "kind;doc;amount;tax\nA;1;1.000,50;190,10\nB;2;20,00-;3,80-\nSumme;;980,50;186,30\n"
    assert green(read(content, {"doc": "int", "amount": "dec(9,2)"})) == [Decimal("1000.5"), -20]


def test_a_total_may_hold_a_count_an_average_and_the_year(read):
    content = "item,year,lines,price,amount\nTea,2024,7,2.00,10\nRice,2024,9,4.00,20\nTotal,2024,2,3.10,30\n"
    fields = {"item": "text", "year": "int", "lines": "int", "price": "dec(9,2)", "amount": "dec(9,2)"}
    assert green(read(content, fields)) == [10, 20]


def test_a_total_may_sum_a_column_of_dates_too(read):
    content = "order,note,day,amount\n" + "01,a,20240102,10\n" * 5 + "Total,,101200510,50\n"
    assert green(read(content, {"order": "numc(2)", "day": "date", "amount": "int"})) == [10] * 5


def test_totals_may_repeat_the_company(read):
    body = "1000,4000,1,10\n1000,4000,2,20\n1000,Total 4000,,30\n"
    body += "1000,5000,3,5\n1000,Total 5000,,5\n1000,Total,,35\n"
    assert green(read("company," + HEAD + body, FIELDS)) == [10, 20, 5]


def test_each_currency_has_its_own_total(read):
    content = (
        "account,doc,currency,amount\n4000,1,EUR,10\n4000,2,USD,20\n4000,3,EUR,1\n4000,,EUR,11\n,,USD,20\n"
        "5000,4,EUR,5\n5000,,EUR,5\n,,EUR,16\n,,USD,20\n"
    )
    loaded = read(content, {"currency": "char(3)"} | FIELDS)
    assert green(loaded) == [10, 20, 1, 5]
    assert "amount 16.00 EUR and 20.00 USD" in loaded.said()


def test_a_balanced_journal_loses_its_subtotals_and_its_total_of_zero(read):
    body = "4000,1,10\n4000,2,20\n4000,,30\n1600,1,-10\n1600,2,-20\n1600,,-30\n,,0\n"
    assert green(read(HEAD + body, FIELDS)) == [10, 20, -10, -20]


def test_a_month_without_records_may_have_its_total(read):
    assert green(read(HEAD + "Total,,0.00\n", FIELDS)) == []


def test_amounts_that_are_read_as_text_have_totals_too(read):
    assert green(read(HEAD + RECORDS + "Total,,35.00\n", dict.fromkeys(FIELDS, "text"))) == [
        "10.00",
        "20.00",
        "5.00",
    ]


@pytest.mark.parametrize(
    ("body", "given", "key", "lines"),
    [
        (RECORDS + "Total,,35.01\n", "35.01", "skip_footer", 1),
        (RECORDS + "Total,,12\n\nSource: the ledger,,\n", "12.00", "skip_footer", 3),
        ("Summe,,1200\n" + RECORDS, "1,200.00", "skip_rows", 1),
    ],
)
def test_a_labelled_total_that_disagrees_is_red(read, body, given, key, lines):
    text = f'It has {given} for amount, and they add up to 35.00.*"{key}: {lines}"'
    with pytest.raises(MessageError, match=text):
        read(HEAD + body, FIELDS)
    assert green(read(HEAD + body, FIELDS, **{key: lines})) == [10, 20, 5]


def test_a_tolerance_for_rounding_keeps_the_check(read):
    with pytest.raises(MessageError) as red:
        read(HEAD + RECORDS + "Total,,35.01\n", FIELDS)
    settings = taken(*red.value.message.remedies)
    assert green(read(HEAD + RECORDS + "Total,,35.02\n", FIELDS, **settings)) == [10, 20, 5]
    with pytest.raises(MessageError) as red:
        read(HEAD + RECORDS + "Total,,35.50\n", FIELDS, **settings)
    assert not red.value.message.remedies


def test_one_column_that_agrees_does_not_excuse_another(read):
    with pytest.raises(MessageError, match=r"It has 31\.00 for amount"):
        read("name,qty,amount\na,1,10\nb,2,20\nTotal,3,31\n", {"qty": "int"} | BY_NAME)


def test_unlabelled_subtotals_wait_for_a_rejected_record_too(read):
    body = "4000,1,10\n4000,2,20\n4000,,30\n5000,3,2O\n5000,4,5\n5000,,25\nTotal,,55\n"
    loaded = read(HEAD + body, FIELDS)
    assert (loaded.lines, list(loaded.rejected), loaded.log.has("W")) == ([2, 3, 6], [5], False)


def test_a_total_waits_for_a_rejected_record_without_being_loaded(read):
    loaded = read(HEAD + "4000,1,10.00\n4000,2,2O.00\n5000,3,5.00\nTotal,,35.00\n", FIELDS)
    assert (loaded.lines, list(loaded.rejected)) == ([2, 4], [3])
    assert "cannot be checked while 1 row cannot be read" in loaded.said()


@pytest.mark.parametrize(
    "body",
    [
        RECORDS + "Kokku,,35.00\n",
        RECORDS + "9999,ALL,35.00\n",
        "Eesti,EE,35.00\n" + RECORDS,
        "4000,1,10.00\n4000,2,20.00\n4000,,30.00\n5000,3,5.00\n5000,,5.00\n",
        "4000,1,10.00\n4000,2,20.00\nSubtotal,,30.00\n5000,3,5.00\n",
        "4000,1,10.00\n4000,2,20.00\nTotal,,30.00\n5000,3,5.00\nTotal,,5.00\n",
        "4000,1,10.00\n4000,2,20.00\nKokku,,30.00\n5000,3,5.00\nKokku,,5.00\nKõik,,35.00\n",
        "4000,1,10.00\n4000,2,20.00\n4000,Result,30.00\n5000,3,5.00\n5000,Result,5.00\n",
    ],
)
def test_a_sum_that_may_be_a_record_is_held_and_either_answer_settles_it(read, body):
    every = [Decimal(line.split(",")[2]) for line in body.splitlines()]
    loaded = read(HEAD + body, FIELDS)
    assert amounts(loaded) == every
    leaving_out, keeping = offered(loaded)
    assert green(read(HEAD + body, FIELDS, **taken(keeping))) == every
    assert green(read(HEAD + body, FIELDS, **taken(leaving_out))) == [10, 20, 5]


def test_a_label_that_was_listed_marks_the_total_of_every_later_file(read):
    settings = taken(offered(read(HEAD + RECORDS + "Saldo,,35.00\n", FIELDS))[0])
    assert green(read(HEAD + "4000,1,7.00\nSALDO,,7.00\n", FIELDS, **settings)) == [7]
    assert "looks like a record" in read(HEAD + RECORDS + "Wages,,35.00\n", FIELDS, **settings).said("W")
    with pytest.raises(MessageError, match="disagrees"):
        read(HEAD + RECORDS + "Saldo,,36.00\n", FIELDS, **settings)


NAMES = "Rent,x,10.00\nPower,y,20.00\nWater,z,5.00\n"


@pytest.mark.parametrize(
    "body",
    [
        RECORDS + "Kokku,,35.01\n",
        RECORDS + "Kokku,,30.00\n",
        RECORDS + "Σ,,58.00\n",
        NAMES + "Kokku,,45.00\n",
        "Kokku,,35.01\n" + RECORDS,
    ],
)
def test_an_unknown_label_that_is_slightly_off_the_sum_is_held(read, body):
    leaving_out, _ = offered(read(HEAD + body, FIELDS))
    assert green(read(HEAD + body, FIELDS, **taken(leaving_out))) == [10, 20, 5]


@pytest.mark.parametrize(
    ("january", "later"),
    [
        (RECORDS + "Total January,ALL,35\n", RECORDS + "Total February,ALL,35\n"),
        (RECORDS + "Jaanuar kokku 2025,,35\n", "Mai kokku 2026,,35\n" + RECORDS),
        (RECORDS + "Übertrag,,35\n", "Übertrag,,100\n" + RECORDS + "Übertrag,,135\n"),
        (RECORDS + "Übertrag,,35\n", "Übertrag,,9\n4000,1,10\n4000,2,20\nÜbertrag,,39\n5000,3,5\n"),
        (
            "Stand 1.1.,,1\n" + RECORDS + "Stand 31.1.,,36\n",
            "Stand 1.2.,,36\n" + RECORDS + "Stand 28.2.,,71\n",
        ),
        (
            "Balance b/f,,1\n" + RECORDS + "Balance c/f,,36\n",
            "Balance b/f,,36\n" + RECORDS + "Balance c/f,,71\n",
        ),
        (NAMES + "Balance c/f,,35\nBalance b/f,,35\nTea,t,1\n", NAMES + "Balance c/f,,35\n"),
    ],
)
def test_the_first_remedy_lasts_when_the_label_changes_or_moves(read, january, later):
    settings = taken(offered(read(HEAD + january, FIELDS))[0])
    assert green(read(HEAD + january, FIELDS, **settings))[:3] == [10, 20, 5]
    assert green(read(HEAD + later, FIELDS, **settings)) == [10, 20, 5]


def test_carried_sums_that_look_like_records_are_settled_by_their_label(load_text):
    page = "name,amount\na,10.25\nb,20\nÜbertrag,30.25\n"
    settings = taken(offered(load_text(page + "Übertrag,30.25\nc,5\n", BY_NAME))[0])
    assert green(load_text(page + "c,5\n", BY_NAME, **settings)) == [Decimal("10.25"), 20, 5]
    assert "summary" in load_text(page + "Count,2\n", BY_NAME, **settings).said("W")


def test_an_opening_balance_may_stay_a_record(read):
    content = HEAD + "Balance b/f,,1\n" + RECORDS + "Balance c/f,,36\n"
    assert green(read(content, FIELDS, **taken(offered(read(content, FIELDS))[1]))) == [1, 10, 20, 5]


def test_a_record_is_not_lost_for_resembling_a_listed_label(read):
    content, settings = "name,amount\nNet sales,10\nFees,20\nNet interest,5\n", {"total_labels": ["Net flow"]}
    assert green(read(content + "Net flow,35\n", BY_NAME, **settings)) == [10, 20, 5]
    without_total = read(content, BY_NAME, **settings)
    assert (amounts(without_total), without_total.log.has("W")) == ([10, 20, 5], True)


def test_a_sum_with_a_document_of_its_own_is_first_offered_as_a_record(read):
    content = HEAD + "4000,A1,100\n4100,A2,100\n4200,A3,100\n4300,A4,300\n"
    once, leaving_out, keeping = offered(read(content, FIELDS))
    assert (once.name, "later files" in keeping.label) == ("set_green", True)
    assert offered(read("name,amount\na,100\nb,250\nc,150\nRent,500\n", BY_NAME))[0] == once
    assert green(read(content, FIELDS, **taken(keeping))) == [100, 100, 100, 300]
    assert green(read(content, FIELDS, **taken(leaving_out))) == [100, 100, 100]


PIVOT = "North,330.35\nAnna,110.10\nBob,220.25\nWest,7.15\nEd,7.15\nSouth,62.30\nCarl,47.30\nDora,15.00\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (PIVOT, "399.80"),
        ("Jan,10.10\nFeb,20.20\nMar,35\nQ1,65.30\nApr,11\nMay,12\nJun,14.50\nQ2,37.50\n", "102.80"),
        ("Sales,1000.50\nGoods,-300.10\nGross profit,700.40\nWages,-200\nEBIT,500.40\n", "500.40"),
    ],
)
def test_subtotals_that_look_like_records_are_found_by_their_figures(read, body, expected):
    content = "name,amount\n" + body
    settings = taken(offered(read(content, BY_NAME))[0])
    assert sum(green(read(content, BY_NAME, **settings))) == Decimal(expected)
    assert sum(green(read(f"{content}Grand Total,{expected}\n", BY_NAME))) == Decimal(expected)


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        (HEAD + RECORDS + ",,35.10\n", FIELDS),
        (HEAD + RECORDS + ",,30.00\n", FIELDS),
        ("name,amount\na,10.15\nb,20\nc,700\nTotal costs,30.15\n", BY_NAME),
        (HEAD + "4000,1,11.10\n4000,,11.10\n5000,2,8\n5000,,8\n", FIELDS),
        (HEAD + RECORDS + "Total January,,19.00\n", FIELDS),
        (HEAD + RECORDS + "Total,D4,34.00\n", FIELDS),
        (HEAD + "4000,1,10.10\n4000 Total,,10.10\n5000,2,7.00\n5000 Total,,7.00\n", FIELDS),
        (HEAD + "4000,1,1\n4000,2,2\n4000 Total,,3.01\n5000,3,7\n5000 Total,,7.01\n", FIELDS),
        (HEAD + "".join(f"4000,{doc},10.15\n" for doc in range(20)) + "All accounts,,203.01\n", FIELDS),
        (HEAD + "4000,1,10.15\n5000,2,20\n4000,3,5\nRent,,15.15\nPower,,20\n", FIELDS),
        (HEAD + RECORDS + "Total for March,,40.00\n", FIELDS),
        ("name,amount\na,10.5\nb,20\nPõhi,30.5\nc,5\nd,1.25\nLõuna,6.25\nKokku,36.75\n", BY_NAME),
    ],
)
def test_what_is_nearly_a_total_is_held(read, content, fields):
    assert "like" in read(content, fields).said("W")


def test_a_subtotal_that_is_no_sum_is_not_loaded_among_those_that_are_left_out(read):
    body = "4000,1,10\n4000,2,20\nTotal 4000,,30.01\n5000,3,5\n5000,4,6\nTotal 5000,,11\n"
    assert "not the sums of their groups" in read(HEAD + body, FIELDS, totals="subtotals").said("W")
    assert green(read(HEAD + body, FIELDS, totals="subtotals", total_tolerance=0.05)) == [10, 20, 5, 6]


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("amount\n10\n20\n30\n", {"amount": "int"}),
        ("id,amount\n1,10\n2,20\n3,30\n", {"id": "int", "amount": "int"}),
        ("id,name,amount\n1,a,10\n2,b,20\n3,,30\n", {"id": "int"} | BY_NAME),
        ("id,name,amount\n1,a,10\n2,b,20\n3,,30\n", BY_NAME),
        ("name,amount\nShell,10\nTotal,25\nBP,5\nTotal Energies,7\n", BY_NAME),
        ("day,name,amount\n1 May,Shell,40\n1 May,BP,50\n1 May,Total,45\n", BY_NAME),
        (HEAD + "4000,17,100\n4100,17,200\n4200,17,300\n1600,17,600\n", FIELDS),
        ("side,name,amount\nS,Rent,100\nS,Power,200\nS,Water,300\nH,Acme,600\n", BY_NAME),
        (HEAD + "4000,1,100\n4100,1,200\nAcme,1,300\n4000,2,50\n4100,2,20\nAcme,2,70\n", FIELDS),
        (HEAD + "4000,1,100\n1600,1,-100\n4000,2,7\n1600,2,-7\n,2,0\n", FIELDS),
        (HEAD + RECORDS + ",,7.00\n", FIELDS),
        (HEAD + RECORDS + "Bank fee,,3.00\n", FIELDS),
        (HEAD + RECORDS + "Rent,,1200.00\n", FIELDS),
        (HEAD + RECORDS + "6000,,35.01\n", FIELDS),
        (HEAD + "Opening,,40.00\n" + RECORDS, FIELDS),
        (HEAD + "Rent,x,10\nPower,,20\nWater,z,5\nWages,,36\n", FIELDS),
        (HEAD + "Rent,x,10\nPower,y,20\nWages,,30\n", FIELDS),
        (HEAD + "4000,1,10.15\n4100,1,20\n1600,1,30.15\n4000,2,5.05\n4100,2,2\n1600,2,7.05\n", FIELDS),
        ("name,doc,text,amount\nShell,11,fuel,5\nTotal,12,,7\nBP,13,oil,9\n", BY_NAME),
        ("name,amount\na,5\nb,7\n*,0\n", BY_NAME),
        ("name,amount\na,5\nb,0\nc,0\nd,5\n", BY_NAME),
        ("name,amount\na,1\nb,1\nc,2\nd,1\ne,2\nf,3\n", BY_NAME),
        (HEAD + "4000,1,10\n,,20\n,,30\n", FIELDS),
    ],
)
def test_postings_stay_green(read, content, fields):
    assert green(read(content, fields)) == [Decimal(line.split(",")[-1]) for line in content.splitlines()[1:]]


@pytest.mark.parametrize("settings", [{}, {"totals": "subtotals"}])
def test_revenue_is_not_left_out_as_the_sum_of_costs_and_profit(read, settings):
    body = "Revenue,1000.50\nGoods,400.25\nGross profit,600.25\nWages,200\nRent,100.10\nNet profit,300.15\n"
    loaded = read("name,amount\n" + body, BY_NAME, **settings)
    assert amounts(loaded)[0] == Decimal("1000.50")
    assert [each.value for each in offered(loaded)] == ["differences", "none"]


def test_a_summary_below_the_total_is_held_until_it_is_skipped(read):
    content = HEAD + RECORDS + "Total,,35.00\nAverage,,11.67\nCount,,3\n"
    assert '"skip_footer: 2"' in read(content, FIELDS).said("W")
    assert green(read(content, FIELDS, skip_footer=2)) == [10, 20, 5]


def test_a_total_whose_formula_has_no_result_is_passed_over(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "report.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([list(FIELDS), ["4000", "1", 10], ["4000", "2", 20], ["Total"]]):
            sheet.write_row(number, 0, row)
        sheet.write_formula("C4", "=SUM(C2:C3)", None, "")
    assert green(load(tmp_path / "report.xlsx", FIELDS)) == [10, 20]


def test_a_row_with_a_record_mode_is_a_record(read):
    content = "mode,name,amount\nN,a,1\nN,b,2\nN,c,3\nA,,6\n"
    assert green(read(content, {"mode": "char(1)"} | BY_NAME, record_mode="mode")) == [1, 2, 3, 6]


def test_subtotals_are_found_after_a_group_that_is_longer_than_the_scan_of_the_start(load_text):
    groups = [[f"{account},{doc},{doc}.25\n" for doc in range(1, 801)] for account in (4000, 5000)]
    body = "".join([*groups[0], "4000,,320600\n", *groups[1], "5000,,320600\n", ",,641200\n"])
    assert sum(green(load_text(HEAD + body, FIELDS, block=2000))) == 641200


_CENTS = st.one_of(st.integers(-3, 6).map(lambda each: each * 100), st.integers(-99_999, 99_999))
_TEXTS = st.sampled_from(["", "", "", "Rent", "Acme", "Total", "Lump sum"])
_LINES = st.lists(st.tuples(st.sampled_from(["", "4000", "4100"]), _TEXTS, _CENTS), min_size=1, max_size=4)


@st.composite
def postings(draw):
    """Documents that balance by sign, or by a line for the other side, or not at all."""
    rows = []
    for doc in range(1, draw(st.integers(1, 5)) + 1):
        lines = draw(_LINES)
        if sign := draw(st.sampled_from([-1, 0, 1])):
            lines.append(
                (draw(st.sampled_from(["", "1600"])), draw(_TEXTS), sign * sum(c for *_, c in lines))
            )
        rows += [(f"{doc + 100}", account, text, Decimal(cents) / 100) for account, text, cents in lines]
    # With no account, the sum of its document and that label, a row is a total.
    return [(doc, account or "1700" * (text == "Total"), text, amount) for doc, account, text, amount in rows]


def _load_rows(folder, rows, is_long):
    path = folder / "postings.csv"
    path.write_text("doc,account,text,amount\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    fields = {"doc": "text", "account": "text", "text": "text", "amount": "dec(15,2)"}
    with mock.patch.object(leaving, "START_ROWS", 4 if is_long else 500):
        return load(path, fields, block=64 if is_long else 2**20)


@settings(max_examples=150)
@given(postings(), st.booleans())
def test_no_posting_is_lost_as_a_total(tmp_path_factory, rows, is_long):
    assert _load_rows(tmp_path_factory.getbasetemp(), rows, is_long).rows == rows


@settings(max_examples=150)
@given(postings(), st.sampled_from(["", "Total"]), st.booleans())
def test_a_total_below_any_postings_is_left_out_and_takes_none_along(tmp_path_factory, rows, label, is_long):
    total = (label, "", "", sum(row[-1] for row in rows))
    loaded = _load_rows(tmp_path_factory.getbasetemp(), [*rows, total], is_long)
    assert loaded.rows == rows or (loaded.log.has("W") and loaded.rows == [*rows, total])
