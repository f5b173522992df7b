from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from etlcore.messages import MessageError
from etlcore.stores.checks import check_store, check_store_change
from tests.stores.shelf import Shelf, flow_of, tuples

FIELDS = {"id": "char(4)", "year": "numc(4)", "amount": "dec(9,2)"}
DATED = {"id": "char(4)", "a": "date", "b": "date"}


@pytest.mark.parametrize(
    ("old", "new", "stored", "shown"),
    [
        ("char(2)", "char(9)", "ab", "ab"),
        ("char(2)", "text", "ab", "ab"),
        ("numc(2)", "numc(5)", "42", "00042"),
        ("dec(4,1)", "dec(30,9)", Decimal("-999.5"), Decimal("-999.5")),
        ("int", "dec(21,2)", 2**63 - 1, Decimal(2**63 - 1)),
        ("int", "char(20)", -(2**63), "-9223372036854775808"),
        ("numc(4)", "char(10)", "0042", "0042"),
        ("date", "timestamp", date(2024, 1, 31), datetime(2024, 1, 31, tzinfo=UTC)),
    ],
)
def test_a_widened_key_still_finds_its_rows(tmp_path, monkeypatch, old, new, stored, shown):
    monkeypatch.setattr("etlcore.stores.activation.standard._FEW_STORED_ROWS", 0)
    narrow, wide = {"id": old, "value": old, "tag": "text"}, {"id": new, "value": new, "tag": "text"}
    assert check_store_change(flow_of(narrow, ["id"]), flow_of(wide, ["id"]), "s") == []
    store = Shelf(tmp_path, narrow, ["id"])
    store.load((stored, stored, "first"))
    held = store.output([(stored, stored, "second")])
    store.define(wide, ["id"])
    assert store.rows() == store.query("FROM s") == [(shown, shown, "first")]
    assert tuples([store.reader.read(["tag"], pa.table({"id": [shown]}))]) == [("first",)]
    assert store.activate(held).changed == 1
    assert store.load((shown, shown, "third")).changed == 1
    assert store.rows() == [(shown, shown, "third")]


def test_numbers_that_became_text_are_found_in_the_order_of_text(tmp_path, monkeypatch):
    monkeypatch.setattr("etlcore.stores.activation.standard._FEW_STORED_ROWS", 0)
    store = Shelf(tmp_path, {"id": "int", "code": "int"}, ["id"])
    store.load((9, None), (10, 1), (100, 2))
    store.define({"id": "text", "code": "text"}, ["id"])
    assert store.load(("10", "A"), ("1A", "B")).changed == 1
    expected = [("10", "A"), ("100", "2"), ("1A", "B"), ("9", "")]
    assert sorted(store.rows()) == store.query("FROM s ORDER BY 1") == expected


@pytest.mark.parametrize("kind", ["standard", "append", "cube"])
def test_added_fields_read_as_empty_also_in_the_key(tmp_path, kind):
    store = Shelf(tmp_path, {"id": "char(1)", "n": "int"}, ["id"], kind)
    store.load(("a", 1))
    store.define({"year": "numc(2)", "ID": "char(1)", "N": "int", "day": "date"}, ["ID", "year", "day"], kind)
    store.load(("24", "a", 2, None))
    expected = [("00", "a", 1, None), ("24", "a", 2, None)]
    assert store.rows() == store.query("SELECT year, id, n, day FROM s ORDER BY 1") == expected
    assert [row[:4] for row in store.changes()] == expected


def test_a_held_request_is_refused_if_its_store_has_narrowed(tmp_path):
    store = Shelf(tmp_path, {"id": "char(4)"}, ["id"])
    held = store.output([("abcd",)])
    store.define({"id": "char(2)"}, ["id"])
    with pytest.raises(MessageError, match=r"field id was char\(4\), but it is now char\(2\)"):
        store.activate(held)


@pytest.mark.parametrize(
    ("changed", "reason"),
    [
        (flow_of(FIELDS | {"id": "char(3)"}, ["id", "year"]), "cut off"),
        (flow_of(FIELDS | {"year": "int"}, ["id", "year"]), "another kind"),
        (flow_of(FIELDS | {"amount": "dec(12,1)"}, ["id", "year"]), "decimals would be cut off"),
        (flow_of(FIELDS | {"amount": "dec(9,3)"}, ["id", "year"]), "7 digits before the point"),
        (flow_of(FIELDS | {"amount": "float"}, ["id", "year"]), "digits could be lost"),
        (flow_of({"id": "char(4)", "year": "numc(4)"}, ["id", "year"]), "amount cannot be removed"),
        (flow_of(FIELDS, ["id"]), "year cannot leave the key"),
        (flow_of(FIELDS, ["id", "year", "amount"]), "cannot stop being a key figure"),
        (flow_of(FIELDS, ["id", "year"], "cube"), "from standard to cube"),
    ],
)
def test_a_change_that_would_lose_data_is_refused_with_the_reason(changed, reason):
    [problem] = check_store_change(flow_of(FIELDS, ["id", "year"]), changed, "s")
    assert reason in problem.text


@pytest.mark.parametrize(
    ("flow", "text"),
    [
        (flow_of(FIELDS), 'needs a "key"'),
        (flow_of(FIELDS, ["yaer"]), 'Did you mean "year"?'),
        (flow_of(FIELDS, ["id", "ID"]), "twice"),
        (flow_of(FIELDS, ["id"], "cube"), "cannot add up year"),
        (flow_of({"id": "int"}, ["id"], "cube"), "needs a key figure"),
        (flow_of(FIELDS, [], "append", activation="manual"), "Only a standard store"),
        (flow_of(FIELDS, ["id"], name="s__changes"), "Choose another name"),
        (flow_of(DATED, ["id", "a"], valid_from="a"), 'also needs "valid_to"'),
        (flow_of(DATED, ["id", "a"], valid_from="a", valid_to="id"), "Make it a date"),
        (flow_of(DATED, ["id", "a"], valid_from="a", valid_to="A"), "two different fields"),
        (flow_of(DATED, ["id"], valid_from="a", valid_to="b"), "Add b or a to the key"),
    ],
)
def test_a_wrong_definition_is_refused(flow, text):
    [problem] = check_store(flow, *flow.stores)
    assert text in problem.text
