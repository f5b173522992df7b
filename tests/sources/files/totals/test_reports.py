"""In each report here, "=" marks a row that is no record. The file does not have the mark."""

import random
from decimal import Decimal

import pytest

from etlcore.sources.checks import check_source
from tests.sources.files.loading import flow_with, load
from tests.sources.files.totals.test_totals import green, offered, taken

FIELDS = {"code": "text", "name": "text", "amount": "dec(15,2)"}
SIGNED = ",Sales,9100.50;,Goods,-400.25;=,Gross profit,8700.25;,Pay,-211.10;=,EBIT,8489.15"
MARGIN = SIGNED.replace(";,Pay", ";=,Margin %,95.6;,Pay")


@pytest.fixture
def read(load_text):
    def read(report, **settings):
        return load_text(
            "code,name,amount\n" + report.replace("=", "").replace(";", "\n"), FIELDS, **settings
        )

    return read


def records(report, factor=1):
    return [Decimal(row.split(",")[2]) * factor for row in report.split(";") if "=" not in row]


def tripled(report):
    rows = (row.rpartition(",") for row in report.split(";"))
    return ";".join(f"{cells},{Decimal(amount) * 3}" for cells, _, amount in rows)


@pytest.mark.parametrize(
    "report",
    [
        MARGIN,
        MARGIN.replace(",-", ","),
        SIGNED.replace(";,Goods", ";=,of which export,77.10;,Goods"),
        ",Sales,8850;,Goods,-4204;=,Gross profit,4647;,Pay,-1745;=,EBIT,2901;,Tax,-603;=,Profit,2299",
        ",Müük,9100.50;,Kaup,-400.25;=,Bruto,8700.25;=,Marginaal,95.6;,Palk,-211.10;=,Puhas,8489.15",
        "=60,Staff,991.35;61,Pay,780.10;62,Bonus,211.25;=70,Travel,533.17;71,Travel,410.05;72,Rail,123.12",
        "11,Bank,473.76;12,Debtors,-942.70;=19,Assets,-468.94;21,Loans,790.44;22,VAT,-76.74;=29,Debts,713.70",
        ",Fee,-609.90;,Rent,197.53;,Tea,56.98;=,Opening balance,1234.55;=,Moved in total,-355.39;"
        "=,Closing balance,879.16",
        "=2026-01-01,Opening balance,1234.55;2026-01-02,Fee,-9.90;2026-01-03,Rent,97.53;2026-01-04,Tea,6.10;"
        "=2026-01-31,Closing balance,1328.28",
        ",Sales,9100.50;,Goods,400.25;=,Total goods,400.25;=,Gross profit,8700.25;=,In %,95.6;,Misc,11.10;"
        "=,Total other,11.10;=,Net other income,-11.10;=,Net income,8689.15",
        ",Fee,50.38;=,Closing balance,2312.56;,Rent,-168.30;,Tea,45.42;=,Closing balance,2189.68",
    ],
)
def test_a_report_is_held_and_the_first_remedy_lasts(read, report):
    settings = taken(offered(read(report))[0])
    loaded = read(report, **settings)
    assert green(loaded) == records(report)
    assert 'Left out, as "skip_labels" says' in loaded.said()
    assert green(read(tripled(report), **settings)) == records(report, 3)


@pytest.mark.parametrize(
    ("report", "settings"),
    [
        (MARGIN, {"totals": "subtotals"}),
        (SIGNED.replace("8700.25", "8700.26"), {"totals": "subtotals"}),
        (MARGIN.replace(",-", ","), {"totals": "differences"}),
        (MARGIN, {"skip_labels": ["Gross profit", "EBIT"]}),
        (SIGNED, {"skip_labels": ["Gross profit"]}),
    ],
)
def test_a_setting_that_stops_fitting_holds(read, report, settings):
    remedy = offered(read(report, **settings))[0]
    assert green(read(report, **settings | taken(remedy))) == records(report)


def test_a_subtotal_that_is_a_cent_off_is_offered_a_tolerance(read):
    report = "A,a,10.10;A,b,20.00;=Total A,,30.11;B,c,5.00;B,d,6.00;=Total B,,11.00"
    assert taken(offered(read(report, totals="subtotals"))[0]) == {"total_tolerance": 0.05}


def test_an_unreadable_record_does_not_let_the_results_in(read):
    report = SIGNED.replace("-400.25", "400.25 DR")
    loaded = read(report, **taken(offered(read(report))[0]))
    assert (loaded.lines, list(loaded.rejected)) == ([2, 5], [3])


def test_a_result_that_balances_debit_and_credit_is_found(load_text):
    content = "name,debit,credit\nPay,412.58,\nRent,96.84,\nSales,,1395.42\nSubtotal,509.42,1395.42\n"
    content += "Net profit,886.00,\nTotal,1395.42,1395.42\n"
    fields = {"name": "text", "debit": "dec(9,2)", "credit": "dec(9,2)"}
    loaded = load_text(content, fields, **taken(offered(load_text(content, fields))[0]))
    assert ([row[0] for row in loaded.rows], loaded.log.has("W")) == (["Pay", "Rent", "Sales"], False)


@pytest.mark.parametrize(
    "rows",
    [
        "D1,Rent,110.15;D1,VAT 19%,20.93;D1,Acme,131.08;D2,Tea,55.05;D2,VAT 19%,10.46;D2,Bolt,65.51",
        ",a,19.99;,b,39.98;,c,59.97;,d,24.50;,e,49.00;,f,73.50;,g,5.10",
        ",Opening balance,1234.55;,Fee,-9.90;,Margin call,97.53;,Total Energies,61.20",
    ],
)
def test_ordinary_rows_stay_green(read, rows):
    assert green(read(rows)) == records(rows)


def test_a_label_is_a_whole_cell_with_wildcards_and_may_name_its_field(read):
    report = "=1,OF WHICH tea,5;=60,a,7;61,60,9;=2,Net (1+2),4;3,Net (1+2) b,60"
    labels = ["of which *", "code=60", "Net (1+2)"]
    assert green(read(report, skip_labels=labels, totals="none")) == records(report)


def test_labels_are_skipped_in_a_long_file(tmp_path):
    (path := tmp_path / "long.csv").write_text("code,name,amount\n" + "1,Tea,5\n1,Memo,7\n" * 6000)
    loaded = load(path, FIELDS, block=20_000, skip_labels=["Memo"])
    assert sum(green(loaded)) == 30_000
    assert "6,000 rows" in loaded.said()


@pytest.mark.parametrize("label", ["*", " ", "name=*"])
def test_a_label_for_any_row_is_refused(label):
    (problem,) = check_source(flow_with("a.csv", FIELDS, skip_labels=[label]), "items")
    assert "would leave out any row" in str(problem)


def test_a_long_ledger_report_is_held_for_its_balances_and_then_loads_without_them(load_text):
    chance, lines, total = random.Random(1), ["account,text,amount"], 0
    for account in range(1000, 2500):
        opening, *moves = (chance.randrange(-99_999, 999_999) for _ in range(5))
        rows = [("Beginning balance", opening), *(("Invoice", each) for each in moves)]
        rows.append(("Ending balance", opening + sum(moves)))
        lines += [f"{account},{text},{cents / 100:.2f}" for text, cents in rows]
        total += sum(moves)
    file, fields = "\n".join([*lines, ""]), {"account": "text", "text": "text", "amount": "dec(15,2)"}
    (held,) = (each for each in load_text(file, fields).log.findings.values() if each.kind.type == "W")
    loaded = load_text(file, fields, **{held.remedies[0].path[-1]: held.remedies[0].value})
    assert (len(loaded.rows), sum(row[-1] for row in loaded.rows) * 100) == (6000, total)
    assert not loaded.log.has("W")
