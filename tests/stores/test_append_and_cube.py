import pytest

from etlcore.messages import MessageError
from tests.stores.shelf import Shelf, tuples

FIELDS = {"region": "char(2)", "amount": "dec(3,0)"}


@pytest.fixture
def cube(tmp_path):
    return Shelf(tmp_path, FIELDS, ["region"], "cube")


def test_an_append_store_keeps_every_record_with_its_mode_and_request(tmp_path):
    store = Shelf(tmp_path, FIELDS, ["region"], "append")
    store.load(("EU", 5), ("EU", 5))
    store.load(("EU", None, "D"))
    assert store.query("SELECT region, amount, RECORDMODE, REQUEST FROM s ORDER BY REQUEST") == [
        ("EU", 5, "", 1),
        ("EU", 5, "", 1),
        ("EU", None, "D", 2),
    ]
    assert tuples(store.reader.scan()) == [("EU", 5, ""), ("EU", 5, ""), ("EU", None, "D")]


@pytest.mark.parametrize("kind", ["append", "cube"])
def test_a_request_can_be_taken_out_after_files_were_merged(tmp_path, kind):
    store = Shelf(tmp_path, FIELDS, ["region"], kind)
    store.activate(*(store.output([("EU", 2**power)]) for power in range(9)))
    assert len(store.state.parts) == 1
    store.delete(3)
    assert store.query("SELECT sum(amount), (SELECT sum(amount) FROM s__changes) FROM s") == [(507, 507)]
    store.activate(*(store.output([("EU", 1)]) for _ in range(8)))
    store.delete(9)
    assert sum(amount for _, amount in store.rows()) == 507 + 8 - 256


def test_a_cube_adds_up_by_key_and_logs_additive_records(cube):
    cube.load(("EU", 10), ("US", 1), ("EU", 5))
    cube.load(("EU", -3, "A"), ("US", None))
    assert cube.rows() == [("EU", 12), ("US", 1)]
    assert cube.changes() == [("EU", 15, "A"), ("US", 1, "A"), ("EU", -3, "A"), ("US", 0, "A")]


def test_a_cube_fed_by_deltas_shows_what_a_full_load_would(cube):
    cube.load(("EU", 50, "N"))
    cube.load(("EU", -50, "X"), ("US", 70, ""))
    assert cube.rows() == cube.query("FROM s") == [("US", 70)]


def test_a_cube_refuses_a_deletion_that_carries_only_a_key(cube):
    with pytest.raises(MessageError, match='mode "D"'):
        cube.load(("EU", None, "D"))


def test_a_cube_refuses_a_total_over_requests_that_does_not_fit(cube):
    cube.load(("EU", 600))
    cube.load(("US", 600))
    with pytest.raises(MessageError, match='amount would come to 1200 for the key region "EU"'):
        cube.load(("EU", 600))
