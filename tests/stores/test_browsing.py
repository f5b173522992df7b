from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from etlcore.errors import LoadlightError
from etlcore.stores.browsing import Total, browse, scan_browsed
from tests.stores.shelf import Shelf, tuples

FIELDS = {
    "id": "numc(2)",
    "text": "text",
    "day": "date",
    "at": "timestamp",
    "amount": {"type": "dec(9,2)", "currency": "currency"},
    "currency": "char(3)",
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Shelf(tmp_path_factory.mktemp("store"), FIELDS, ["id"])
    store.load(
        ("03", "", None, None, 1, "USD"),
        ("01", "Büro 100%", date(2024, 3, 2), datetime(2024, 3, 2, 23, tzinfo=UTC), 10, "EUR"),
        ("02", "it's rent", date(2024, 4, 1), None, Decimal("2.5"), "EUR"),
    )
    store.load(("03", "", None, None, 7, "USD"))
    return store


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ({"text": "BÜRO"}, ["01"]),
        ({"text": "%"}, ["01"]),
        ({"text": "it's"}, ["02"]),
        ({"text": "r*"}, []),
        ({"text": "="}, ["03"]),
        ({"id": "=2", "text": " "}, ["02"]),
        ({"amount": "2.5"}, ["02"]),
        ({"amount": "> 2.5", "currency": "eur"}, ["01"]),
        ({"amount": "2.5..7"}, ["02", "03"]),
        ({"day": "2024-03"}, ["01"]),
        ({"day": "20240401"}, ["02"]),
        ({"day": "<>"}, ["01", "02"]),
        ({"at": "2024-03-02"}, ["01"]),
    ],
)
def test_filters_choose_rows(store, filters, ids):
    page = browse(store.reader, filters=filters)
    assert (page.rows["id"].to_pylist(), page.count) == (ids, len(ids))


def test_totals_cover_all_pages_by_currency(store):
    page = browse(store.reader, sort="amount", descending=True, offset=1, limit=1)
    assert (page.rows["id"].to_pylist(), page.count) == (["03"], 3)
    assert page.totals == [Total("amount", "EUR", Decimal("12.5")), Total("amount", "USD", 7)]


def test_the_change_log_is_shown_in_order(store):
    page = browse(store.reader, changes=True, filters={"SEQUENCE": ">3"})
    assert tuples([page.rows.select(["amount", "RECORDMODE", "SEQUENCE"])]) == [(-1, "X", 4), (7, "", 5)]


def test_all_filtered_rows_can_be_streamed(store):
    tables = list(scan_browsed(store.reader, filters={"currency": "EUR"}, sort="amount"))
    assert (tables[0].column_names, [row[0] for row in tuples(tables)]) == (list(FIELDS), ["02", "01"])


@pytest.mark.parametrize(
    ("options", "text"),
    [({"filters": {"amount": "x"}}, 'amount: "x" is not a number'), ({"sort": "dya"}, 'Did you mean "day"')],
)
def test_a_wrong_filter_or_column_is_explained(store, options, text):
    with pytest.raises(LoadlightError, match=text):
        browse(store.reader, **options)
