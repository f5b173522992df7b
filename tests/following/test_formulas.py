"""Which records a change names, where formulas have looked the values up."""

from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from etlcore.counts import Counts
from etlcore.fields import SET_ASIDE
from etlcore.following.files import merged_lookups
from etlcore.following.listing import StoreChanges
from etlcore.storage.duckdb_connection import connect
from tests.following.bench import ANY, REQUEST, results

HEADERS = {"doc": "char(4)", "customer": "char(4)", "note": "text", "total": "dec(9,2)"}
ITEMS = [(1, "A"), (2, "A"), (3, "B"), (4, "C")]


@pytest.fixture
def orders(world):
    orders = world({"doc": "char(6)"})
    orders.store("headers", HEADERS, ["doc"], [("A", "K1", "", Decimal(5)), ("B", "K2", "", Decimal(0))])
    orders.store(
        "customers", {"customer": "char(4)", "region": "text"}, ["customer"], [("K1", "N"), ("K2", "S")]
    )
    return orders.define("LOOKUP(headers.customer, doc)")


def test_a_changed_a_new_and_a_deleted_row_each_name_their_records(orders):
    orders.book(ITEMS)
    orders.change("headers", ("A", "K9", "", Decimal(5)))
    assert orders.found() == {(REQUEST, 1, "headers"), (REQUEST, 2, "headers")}
    assert orders.affected_by("headers", ("C", "", "", None)) == {4}
    assert orders.affected_by("headers", ("B", "", "", None, "D")) == {3}


def test_other_fields_keys_and_stores_name_nothing(orders):
    orders.book(ITEMS)
    assert orders.affected_by("headers", ("A", "K1", "new", Decimal(6)), ("Z", "K1", "", None)) == set()
    (orders.storage.root / orders.files[0].path).unlink()
    assert orders.affected_by("customers", ("K1", "W")) == set()


def test_a_key_figure_is_compared_with_its_true_sign(orders):
    orders.define("LOOKUP(headers.total, doc)").book(ITEMS)
    assert orders.affected_by("headers", ("A", "K7", "", Decimal(5))) == set()
    assert orders.affected_by("headers", ("A", "K7", "", Decimal(-5))) == {1, 2}


def test_a_change_that_was_changed_back_still_counts(orders):
    orders.book(ITEMS)
    orders.change("headers", ("B", "K9", "", None))
    orders.change("headers", ("B", "K2", "", None))
    assert orders.affected() == {3}


def test_a_deleted_request_counts_by_what_it_took_back(orders):
    before = orders.shelves["headers"].state
    orders.change("headers", ("B", "K9", "", None), ("A", "K1", "note", Decimal(5)))
    orders.book(ITEMS)
    orders.restore("headers", before)
    assert orders.affected() == {3}
    shelf = orders.shelves["headers"]
    unknown = {"headers": StoreChanges(shelf.store, shelf.structure, unknown_at=9)}
    assert {position for _, position, _ in orders.found(unknown)} == {1, 2, 3, 4}


def test_branches_and_chained_lookups_are_tied_to_their_records(orders):
    orders.define("IF(id = 2, 'x', LOOKUP(customers.region, LOOKUP(headers.customer, doc)))").book(ITEMS)
    assert orders.affected_by("customers", ("K1", "W")) == {1}


@pytest.mark.parametrize("stop", ["SKIP_RECORD()", "SKIP_RECORD_AS_ERROR()"])
def test_a_record_without_rows_is_followed(orders, stop):
    assert 4 not in results(orders.define(f"IF(LOOKUP(headers.customer, doc) = '', {stop}, 'x')").book(ITEMS))
    assert orders.affected_by("headers", ("C", "K1", "", None)) == {4}


def test_both_transformations_of_a_load_are_followed(orders):
    second = {"id": "id", "result": "LOOKUP(customers.region, result)"}
    orders.objects = {
        "infosources": {"between": {"fields": orders.target}},
        "transformations": {"u": {"source": "between", "target": "target", "rules": second}},
    }
    orders.define("LOOKUP(headers.customer, doc)", {"transformation": ["t", "u"]}, target="between").book(
        ITEMS
    )
    assert orders.affected_by("customers", ("K2", "W")) == {3}
    assert orders.affected_by("headers", ("A", "K2", "", None)) == {1, 2}


def test_a_key_that_was_too_long_finds_its_row_once_the_field_is_wider(orders):
    orders.book([(1, "A"), (2, "LONGER")])
    assert orders.affected_by("headers", ("A", "K2", "", None)) == {1}
    orders.shelves["headers"].define(HEADERS | {"doc": "char(6)", "more": "int"}, ["doc"], name="headers")
    assert orders.affected_by("headers", ("LONGER", "K1", "", None, 1)) == {2}


def test_a_numc_key_is_found_after_it_has_grown(world):
    own = world({"code": "int"})
    shelf = own.store("codes", {"code": "numc(2)", "name": "text"}, ["code"], [("07", "a"), ("08", "b")])
    own.define("LOOKUP(codes.name, code)").book([(1, 7), (2, 8)])
    shelf.define({"code": "numc(4)", "name": "text"}, ["code"], name="codes")
    assert own.affected_by("codes", ("0007", "c")) == {1}


def test_an_interval_names_the_days_whose_value_has_changed(world):
    own, end = world({"who": "char(2)", "day": "date"}), date(9999, 12, 31)
    fields = {"who": "char(2)", "since": "date", "until": "date", "boss": "text"}
    rows = [("A", None, end, "Ann"), ("B", None, None, "Bob")]
    own.store("bosses", fields, ["who", "until"], rows, valid_from="since", valid_to="until")
    days = [
        (1, "A", date(2024, 3, 31)),
        (2, "A", date(2024, 4, 1)),
        (3, "B", date(2024, 4, 1)),
        (4, "A", None),
    ]
    own.define("LOOKUP_AT(bosses.boss, day, who)").book(days)
    cut = ("A", None, date(2024, 3, 31), "Ann"), ("A", date(2024, 4, 1), end, "Cy")
    assert own.affected_by("bosses", *cut) == {2}
    assert own.affected_by("bosses", ("B", None, None, "Di")) == {3}


@pytest.mark.parametrize("kind", ["cube", "append"])
def test_a_cube_and_an_append_store_are_followed(world, kind):
    own = world({"doc": "char(2)"})
    shelf = own.store("sums", {"doc": "char(2)", "total": "int"}, ["doc"], [("A", 1), ("B", 2)], type=kind)
    before = shelf.state
    own.define("LOOKUP(sums.total, doc)").book(ITEMS)
    assert own.affected_by("sums", ("A", -1), ("C", 4)) == {1, 2, 4}
    own.book(ITEMS)
    own.restore("sums", before)
    assert own.affected() == {1, 2, 4}


def test_a_meaning_by_sid_follows_a_field_outside_the_key(world):
    own = world({"sid": "int"})
    own.store("sids", {"code": "char(2)", "sid": "int"}, ["code"], [("A", 1), ("B", 2)])
    own.objects = {
        "meanings": {"m": {"type": "sid", "store": "sids", "sid_field": "sid", "value_field": "code"}}
    }
    own.define("MEANING(sid, m)").book([(1, 1), (2, 2), (3, 3)])
    assert own.affected_by("sids", ("A", 3)) == {1, 3}


def rate(day, value, source="USD", kind="M"):
    return kind, source, "EUR", str(99999999 - day), Decimal(value), 1, 1


def test_a_rate_names_the_records_of_its_own_days(world):
    own = world({"currency": "char(3)", "day": "date"})
    own.built_in("TCURR", rate(20240101, "0.9"), rate(20240201, "0.8"), rate(20240101, "1.1", "GBP"))
    own.built_in("TCURF")
    own.built_in("TCURX")
    days = {1: date(2023, 12, 31), 2: date(2024, 1, 31), 3: date(2024, 2, 1), 4: date(2024, 2, 9)}
    rows = [(number, "USD", day) for number, day in days.items()] + [(5, "GBP", days[4]), (6, "EUR", days[4])]
    own.define("CURRENCY_TRANSLATE(100, currency, 'EUR', day)").book(rows)
    assert own.affected_by("TCURR", rate(20240210, "0.7")) == set()
    assert own.affected_by("TCURR", rate(20240205, "0.7")) == {4}
    assert own.affected_by("TCURR", rate(20240101, "0.7")) == {2}
    assert own.affected_by("TCURR", rate(20230101, "0.7")) == {1}
    assert own.affected_by("TCURR", rate(20240101, "0.7", kind="B")) == set()
    assert own.affected_by("TCURF", ("M", "GBP", "EUR", "79759898", 1, 10, "", None)) == {5}
    assert own.affected_by("TCURX", ("EUR", 3)) == {1, 2, 3, 4, 5, 6}


@pytest.mark.parametrize(
    ("formula", "codes", "store", "row", "expected"),
    [
        ("UNIT_CONVERT(1, code, 'KG')", ["G", "ZZ", "KG"], "T006", ("ZZ", "MASS", 2, 1, 0, None), {2}),
        ("CURRENCY_SHIFT(1, code)", ["JPY", "ZZZ"], "TCURX", ("ZZZ", 0), {2}),
        ("CUNIT_IN(code)", ["PC", "zz"], "T006A", ("E", "ZY", "ZZ", "", "", ""), {2}),
        ("DATE_FISCPER('2024-02-15', code)", ["V3", "Z1"], "T009", ("Z1", "X", "", "012", "00"), {2}),
        (
            "DATE_FISCPER('2024-02-15', code)",
            ["V3", "V6"],
            "T009B",
            ("V6", "0000", "02", "10", "001", "0"),
            {2},
        ),
        (
            "DATE_FISCPER('2024-02-15', code)",
            ["V3", "V6"],
            "T009B",
            ("V6", "2025", "02", "10", "001", "0"),
            set(),
        ),
        ("ISOLA_IN(code)", ["DE", "ZQ"], "T002", ("%", "zq"), {ANY}),
        ("ISOLA_IN(code)", ["DE"], "T002", ("%", "zq"), set()),
    ],
)
def test_reference_stores_are_followed_by_key(world, formula, codes, store, row, expected):
    own = world({"code": "char(3)"})
    own.built_in(store)
    own.define(formula).book(list(enumerate(codes, 1)))
    assert own.affected_by(store, row) == expected


def test_rules_with_the_same_key_share_a_file(orders):
    orders.define("LOOKUP(headers.customer, doc) & LOOKUP(headers.note, doc)").book(ITEMS)
    assert [(file.rows, file.fields) for file in orders.files] == [(4, ("customer", "note"))]


def test_without_ties_each_key_is_kept_once(orders):
    orders.book(ITEMS, ties=False)
    assert [file.rows for file in orders.files] == [3]
    assert orders.affected_by("headers", ("C", "K1", "", None)) == {ANY}
    assert orders.affected_by("headers", ("D", "K1", "", None)) == set()


def test_merged_files_keep_the_wanted_records_and_the_untied_keys(orders):
    files = []
    for request, rows, ties in ((1, ITEMS, True), (2, [(1, "B"), (2, "A")], True), (3, [(1, "D")], False)):
        orders.book(rows, ties, request)
        files += orders.files
    keep = "FROM (VALUES (1, 2), (1, 3), (2, 1)) AS kept(__segment, __position)"
    with connect(orders.storage) as database:
        merged = merged_lookups(database, orders.storage, "first", files[:2], keep)
        orders.files = merged_lookups(database, orders.storage, "second", [*merged, files[2]], keep)
    orders.change("headers", *((doc, "K9", "", None) for doc in "ABCD"))
    assert len(orders.files) == 1
    assert {found[:2] for found in orders.found()} == {(1, 2), (1, 3), (2, 1), (3, ANY)}


def test_records_that_are_set_aside_count_as_written_unless_filtered(orders):
    orders.define("LOOKUP(headers.customer, doc)", {"filter": {"doc": [{"option": "NE", "low": "C"}]}})
    staged = orders.staged(ITEMS).append_column(SET_ASIDE, pa.array([True, False, True, True]))
    outcome = orders.transform(staged)
    assert (results(outcome), outcome.counts) == ({2: ["K1"]}, Counts(read=4, filtered=1, written=3))
    assert [list(asked.origins) for asked in outcome.lookups] == [[2]]
