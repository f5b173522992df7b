from datetime import date

import pytest

from etlcore.messages import MessageError
from tests.stores.shelf import Shelf

FIELDS = {"id": "char(4)", "since": "date", "until": "date", "owner": "text"}
JAN_1, JUN_30, JUL_1, END = date(2024, 1, 1), date(2024, 6, 30), date(2024, 7, 1), date(9999, 12, 31)


@pytest.fixture
def store(tmp_path):
    store = Shelf(tmp_path, FIELDS, ["id", "until"], valid_from="since", valid_to="until")
    store.load(("K1", JAN_1, END, "Sales"), ("K2", None, None, "Stock"))
    return store


def test_an_interval_may_be_split_in_one_load(store):
    activated = store.load(("K1", JAN_1, JUN_30, "Sales"), ("K1", JUL_1, END, "Export"))
    assert (activated.new, activated.changed) == (1, 1)


def test_intervals_that_share_a_day_are_refused(store):
    text = 'interval 2024-06-30 to 9999-12-31 of the key id "K1" overlaps 2024-01-01 to 2024-06-30'
    with pytest.raises(MessageError, match=text):
        store.load(("K1", JAN_1, JUN_30, "Sales"), ("K1", JUN_30, END, "Export"))


def test_an_empty_date_leaves_a_stored_interval_open(store):
    with pytest.raises(MessageError, match=r'id "K2" overlaps \(open\) to \(open\)'):
        store.load(("K2", JAN_1, JUN_30, "Sales"))


def test_an_interval_that_ends_before_it_starts_is_refused(store):
    with pytest.raises(MessageError, match='id "K3" ends before it starts'):
        store.load(("K3", JUL_1, JUN_30, "Sales"))


def test_the_dates_alone_may_be_the_key(tmp_path):
    store = Shelf(tmp_path, FIELDS, ["since"], valid_from="since", valid_to="until")
    store.load(("a", JAN_1, JAN_1, ""), ("b", JUN_30, JUL_1, ""))
    with pytest.raises(MessageError, match="overlaps 2024-06-30 to 2024-07-01"):
        store.load(("c", JUL_1, END, ""))
