import pytest

from tests.support import orders
from tests.support.orders import csv, errors, stored

KEPT = [("1", "10", "1.00")]


def assert_red_and_harmless(live, request, *words):
    assert (request["light"], request["state"]) == ("red", "failed")
    assert all(word in errors(request)[0] for word in words), errors(request)
    assert stored(live) == KEPT
    assert live.run("load_orders", csv((9, 10, 9)))["light"] == "green"


@pytest.fixture
def loaded(live):
    live.apply(orders.flow())
    live.run("load_orders", csv(*KEPT))
    return live


def test_a_bad_value_names_its_line_and_field(loaded):
    request = loaded.run("load_orders", csv((1, 10, 5), (2, 10, "12.5x")))
    assert [message["line"] for message in request["messages"] if message["record"]] == [3]
    assert_red_and_harmless(loaded, request, "amount", '"12.5x"')


def test_a_missing_file_is_named(loaded):
    assert_red_and_harmless(loaded, loaded.run("load_orders"), "orders.csv")


def test_an_empty_file_is_an_error(loaded):
    assert_red_and_harmless(loaded, loaded.run("load_orders", ""), "empty")


def test_a_header_without_rows_is_green(loaded):
    request = loaded.run("load_orders", csv())
    assert (request["state"], request["records"]["read"]) == ("published", 0)
    assert stored(loaded) == KEPT


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("1 / 0", ["ZeroDivisionError"]),
        ("while True: pass", ["routine_seconds"]),
        ("import os; os._exit(7)", ["7"]),
        ("raise SystemExit", ["exit"]),
        ("hoard = [bytearray(b'x' * 10**7) for _ in range(300)]", ["routine_memory_mb"]),
        ("return [1, 2]", ["DataFrame"]),
        ("return source_package[['id']]", ["division"]),
    ],
)
def test_a_misbehaving_routine_harms_only_its_request(loaded, statement, words):
    routine = orders.start_routine(f"if source_package.id.iloc[0] == 2:\n    {statement}")
    limits = {"routine_seconds": 1} if "while" in statement else {"routine_memory_mb": 600}
    loaded.apply(orders.flow(start_routine=routine, load=limits))
    assert_red_and_harmless(loaded, loaded.run("load_orders", csv((2, 10, 2))), *words)


def test_unknown_names_are_refused_with_the_nearest(loaded):
    assert '"load_orders"' in loaded.refused("run", "load_order")
    assert "no request 99999999" in loaded.refused("show", 99999999)
    assert '"orders"' in loaded.refused("query", "SELECT * FROM order_s")


@pytest.mark.parametrize("arguments", [["run"], ["show", "x"], ["decide", 1, "green"], ["rnu"]])
def test_a_usage_error_exits_with_2(live, arguments):
    assert live.command(*arguments).returncode == 2
