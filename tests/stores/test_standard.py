from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from etlcore.messages import MessageError
from tests.stores.shelf import Shelf, tuples

FIELDS = {"id": "char(4)", "region": "char(2)", "amount": "dec(9,2)"}
SUM = [{"region": "overwrite", "amount": "sum"}]


@pytest.fixture
def store(tmp_path):
    return Shelf(tmp_path, FIELDS, ["id"])


@pytest.mark.parametrize(
    ("mode", "amount", "overwritten", "summed"),
    [
        ("", 70, [70], [170]),
        ("N", 70, [70], [170]),
        ("X", -100, [100], [0]),
        ("D", None, [], []),
        ("R", -40, [], [60]),
    ],
)
def test_each_record_mode_acts_on_a_field_holding_100(tmp_path, mode, amount, overwritten, summed):
    for writes, expected in ((None, overwritten), (SUM, summed)):
        store = Shelf(tmp_path, FIELDS, ["id"])
        store.load(("1", "EU", 100))
        store.load(("1", "EU", amount, mode), writes=writes)
        assert [row[2] for row in store.rows()] == expected


def test_an_additive_record_adds_to_a_summed_field(store):
    store.load(("1", "EU", 100))
    store.load(("1", "EU", -30, "A"), writes=SUM)
    assert store.rows() == [("1", "EU", 70)]


def test_an_unknown_mode_is_refused(store):
    with pytest.raises(MessageError, match='mode "Q"'):
        store.load(("1", "EU", 100, "Q"))


def test_the_change_log_follows_a_key_through_its_life(store):
    assert store.load(("1", "EU", 50)).new == 1
    assert store.changes(last=1) == [("1", "EU", 50, "N")]
    assert store.load(("1", "US", 70)).changed == 1
    assert store.changes(last=1) == [("1", "EU", -50, "X"), ("1", "US", 70, "")]
    assert store.load(("1", "", None, "D")).deleted == 1
    assert store.changes(last=1) == [("1", "US", -70, "R")]


@pytest.mark.parametrize(
    "records",
    [[("1", "EU", 50)], [("2", "", None, "D")], [("2", "EU", 5), ("2", "", None, "D")], []],
    ids=["unchanged", "unknown key deleted", "made and deleted", "no records"],
)
def test_what_changes_nothing_logs_nothing(store, records):
    before = store.load(("1", "EU", 50)).state
    assert store.load(*records).state == before
    assert store.changes(last=1) == []


def test_requests_activated_together_log_only_their_outcome(store):
    store.activate(store.output([("1", "EU", 10)]), store.output([("1", "EU", 30)]))
    assert store.changes() == [("1", "EU", 30, "N")]


def test_a_delta_over_three_activations_ends_at_the_last_value(store, tmp_path):
    for amount in (10, 30, 25):
        store.load(("1", "EU", amount))
    assert [row[2:] for row in store.changes()] == [(10, "N"), (-10, "X"), (30, ""), (-30, "X"), (25, "")]
    for writes in (None, SUM):
        target = Shelf(tmp_path, FIELDS, ["id"])
        target.load(*store.changes(), writes=writes)
        assert target.rows() == [("1", "EU", 25)]


def test_only_key_figures_change_sign(tmp_path):
    fields = {"id": "int", "rank": {"type": "int", "key_figure": False}, "n": "int", "x": "float"}
    store = Shelf(tmp_path, fields, ["id"])
    store.load((1, 2, 3, 0.0))
    store.load((1, None, None, None, "D"))
    assert repr(store.changes(last=1)) == "[(1, 2, -3, 0.0, 'R')]"


def test_a_field_that_is_not_written_keeps_its_value_or_stays_empty(store):
    store.load(("1", "EU", 50), writes=[{"amount": "overwrite"}])
    assert store.rows() == [("1", "", 50)] == store.query("FROM s")
    store.load(("1", "US", 9), writes=[{"region": "overwrite"}])
    assert store.rows() == [("1", "US", 50)]


def test_records_apply_in_the_order_of_the_source_whatever_their_package(store):
    store.load(("1", "A", 1), ("1", "B", 2), ("1", "C", 3), packages=[[0, 2], [1]])
    assert store.rows() == [("1", "C", 3)]


def test_minimum_and_maximum_pass_over_empty_values(tmp_path):
    store = Shelf(tmp_path, {"id": "int", "first": "date", "name": "text", "top": "int"}, ["id"])
    writes = [{"first": "min", "name": "min", "top": "max"}]
    store.load((1, date(2024, 3, 2), "", -5), (1, None, "b", None), writes=writes)
    store.load((1, date(2024, 3, 9), "c", -7), writes=writes)
    assert store.rows() == [(1, date(2024, 3, 2), "b", -5)]


@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [
        ("date", date(1, 1, 1), date(9999, 12, 31)),
        ("timestamp", datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, 999999, UTC)),
        ("int", -(2**63), 2**63 - 1),
        ("dec(38,30)", Decimal(0), Decimal("1e-30")),
        ("float", -1e-300, 0.1 + 0.2),
        ("bool", False, True),
        ("text", "", "\U0001f600" * 200),
        ("char(3)", "a\0b", "ä"),
    ],
)
def test_a_key_may_have_any_type_and_null_equals_null(tmp_path, monkeypatch, kind, low, high):
    monkeypatch.setattr("etlcore.stores.activation.standard._FEW_STORED_ROWS", 0)
    store = Shelf(tmp_path, {"id": kind, "n": "int"}, ["id"])
    keys = [low, high] + ([] if isinstance(low, str) else [None])
    store.load(*[(key, 1) for key in keys], packages=[[index] for index in range(len(keys))])
    for key in keys:
        assert store.load((key, 2)).changed == 1
    assert set(store.rows()) == {(key, 2) for key in keys}


@pytest.mark.parametrize(
    ("kind", "top"), [("dec(3,1)", Decimal("99.9")), ("dec(38,0)", 10**38 - 1), ("int", 2**63 - 1)]
)
def test_only_a_final_sum_that_does_not_fit_is_refused(tmp_path, kind, top):
    store = Shelf(tmp_path, {"id": "char(1)", "n": kind}, ["id"])
    store.load(("k", top), ("k", top), ("k", -top), writes=[{"n": "sum"}])
    assert store.rows() == [("k", top)]
    with pytest.raises(MessageError, match=f'field n would come to {2 * top} for the key id "k"'):
        store.load(("k", top), writes=[{"n": "sum"}])


def test_a_first_load_with_unique_keys_writes_nothing(store, tmp_path):
    output = store.output([("1", "EU", 1), ("2", "EU", 2)], packages=[[0], [1]])
    activated = store.activate(output)
    assert activated.state.paths() == activated.changes.paths() == {file.path for file in output.files}
    assert not (tmp_path / "stores").exists()


def test_a_delta_reads_only_the_files_that_may_hold_its_keys(store, tmp_path, monkeypatch):
    monkeypatch.setattr("etlcore.stores.activation.standard._FEW_STORED_ROWS", 0)
    store.load(("1", "EU", 1), ("2", "EU", 2), ("3", "EU", 3), packages=[[0], [1], [2]])
    (tmp_path / store.state.parts[1].path).unlink()
    assert store.load(("1", "US", 1), ("3", "US", 3)).changed == 2


def test_an_earlier_state_still_reads_as_it_did(store):
    first = store.load(("1", "EU", 1), ("2", "EU", 2), ("3", "EU", 3)).state
    second = store.load(("1", "US", 5)).state
    store.load(("2", "", None, "D"))
    store.state = second
    assert store.rows() == [("1", "US", 5), ("2", "EU", 2), ("3", "EU", 3)]
    store.state = first
    store.load(("3", "US", 7))
    assert store.rows() == [("1", "EU", 1), ("2", "EU", 2), ("3", "US", 7)]


def test_a_state_and_its_logs_need_only_the_files_that_they_list(store, tmp_path):
    for number in range(12):
        store.load((str(number), "EU", 1), ("x", "EU", number))
    rows, changes = store.rows(), store.changes()
    needed = store.state.paths().union(*(log.paths() for log in store.logs))
    for file in tmp_path.rglob("*.*"):
        if str(file.relative_to(tmp_path)) not in needed:
            file.unlink()
    assert (store.rows(), store.changes()) == (rows, changes)
    assert len(rows) == 13
    assert len(store.state.parts) < 8


def test_many_small_packages_become_one_file(store):
    records = [(str(number), "EU", number) for number in range(700)]
    activated = store.load(*records, packages=[range(start, start + 7) for start in range(0, 700, 7)])
    assert len(activated.state.paths() | activated.changes.paths()) == 1
    assert tuples(store.reader.scan()) == [(*record, "") for record in records]


def test_a_file_that_is_mostly_superseded_is_replaced(tmp_path):
    store = Shelf(tmp_path, {"id": "int", "n": "int"}, ["id"])
    first = store.load(*[(number, 1) for number in range(10_000)]).state
    store.load(*[(number, 2) for number in range(6000)])
    assert not first.paths() & store.state.paths()
    assert store.query("SELECT count(*), sum(n) FROM s") == [(10_000, 16_000)]


def test_a_missing_file_is_named(store, tmp_path):
    path = store.load(("1", "EU", 1)).state.parts[0].path
    (tmp_path / path).unlink()
    with pytest.raises(MessageError, match=path):
        store.load(("1", "EU", 2))
