import json
from datetime import date
from decimal import Decimal

from tests.sources.files.loading import load


def test_csv_spectrum_gives_its_records(samples, saved):
    paths = sorted((samples / "csv-spectrum/csvs").iterdir())
    assert len(paths) == 11
    for path in paths:
        records = json.loads((samples / f"csv-spectrum/json/{path.stem}.json").read_bytes())
        # The published copies of these lost their carriage returns, which the expected records still have.
        content = path.read_bytes().replace(b"\n", b"\r\n") if "crlf" in path.name else path.read_bytes()
        loaded = load(saved(content), dict.fromkeys(records[0], "text"))
        assert loaded.rows == [tuple(record.values()) for record in records], path.name


def test_the_bikes_items_give_their_figures(samples):
    fields = {"NETAMOUNT": "dec(15,3)", "QUANTITY": "int", "DELIVERYDATE": "date"}
    amounts, quantities, days = zip(*load(samples / "bikes/SalesOrderItems.csv", fields).rows, strict=True)
    assert (len(amounts), sum(amounts), sum(quantities)) == (1930, Decimal("3224839.625"), 10663)
    assert max(days).year == 2999


def test_the_bw_list_of_promotions_gives_its_figures(samples):
    fields = {"DATEFROM": "date", "DATETO": "date", "/BIC/MD_PR_T": "text", "/BIC/MD_PR_V": "dec(17,3)"}
    rows = load(samples / "bw-lists/MD_PROM.ATTRIBUTES.csv", fields).rows
    days = (date(2007, 8, 15), date(2007, 8, 16))
    assert len(rows) == 52
    assert [sum(start <= day <= end and bool(kind) for start, end, kind, _ in rows) for day in days] == [
        12,
        11,
    ]


def test_the_other_bw_lists_give_every_row(samples):
    texts = load(samples / "bw-lists/MD_PR_CG.TEXTS.csv", {"/BIC/MD_PR_CG": "numc(3)", "TXTSH": "text"})
    assert texts.rows == [
        ("001", "Bikes"),
        ("002", "Components"),
        ("003", "Clothing"),
        ("004", "Accessories"),
    ]
    attributes = load(samples / "bw-lists/MD_PR_SC.ATTRIBUTES.csv", {"/BIC/MD_PR_SC": "int"})
    assert attributes.values == list(range(38))


def test_the_travel_file_and_an_sap_table_without_header_give_every_row(samples):
    travel = load(samples / "travel/Travel.csv", {"TotalPrice": "dec(16,3)", "createdAt": "timestamp"})
    assert (len(travel.rows), travel.rejected) == (4133, {})
    path = samples / "sap-tables/TCURX.csv"
    currencies = load(path, {"CURRKEY": "char(5)", "CURRDEC": "int"}, header=False)
    assert len(currencies.rows) == len(path.read_text().splitlines())
    assert ("JPY", 0) in currencies.rows
