"""Which records a change names, where routines have looked the values up."""

import random
from datetime import date

import pytest

from tests.following.bench import ANY, function, results
from tests.following.shapes import AWKWARD, OF_THE_CUSTOMER, OF_THE_REGION, expert, field

SHAPES = OF_THE_CUSTOMER | OF_THE_REGION | AWKWARD
DOCS, CENTRES, CUSTOMERS = ([f"{letter}{number}" for number in range(8)] for letter in "DCK")
ITEMS = {"doc": "char(4)", "centre": "char(4)", "partner": "char(4)", "amount": "int"}


def row_of(store, key, chance):
    if store == "headers":
        return key, chance.choice(CUSTOMERS), ""
    if store == "centres":
        return key, chance.choice(["x", str(chance.randrange(1000))]), chance.choice(CENTRES)
    return key, f"R{chance.randrange(1000)}"


@pytest.fixture
def orders(world):
    """The last key of each store is missing."""
    orders, chance = world(ITEMS), random.Random(1)
    for name, keys, fields in (
        ("headers", DOCS, ("doc", "customer", "note")),
        ("centres", CENTRES, ("centre", "name", "parent")),
        ("customers", CUSTOMERS, ("customer", "region")),
    ):
        rows = [row_of(name, key, chance) for key in keys[:-1]]
        orders.store(name, dict.fromkeys(fields, "char(4)"), fields[:1], rows)
    return orders


def define(orders, shape):
    if "meaning" in shape:
        routine = function("meaning", "return ctx.lookup('headers', 'customer', value)")
        orders.objects = {"meanings": {"customer_of": {"type": "routine", "routine": routine}}}
    return orders.define(**SHAPES[shape])


def items(count, chance):
    return [
        (number, chance.choice(DOCS), chance.choice(CENTRES), chance.choice(CENTRES), chance.randrange(10))
        for number in range(1, count + 1)
    ]


@pytest.mark.parametrize("shape", OF_THE_CUSTOMER | OF_THE_REGION)
def test_the_usual_shapes_name_just_the_records_of_the_key(orders, shape):
    rows = items(30, random.Random(2))
    assert define(orders, shape).book(rows).relates == ""
    customer_of = {doc: customer for doc, customer, _ in orders.shelves["headers"].rows()}
    if shape in OF_THE_REGION:
        expected = {number for number, doc, *_ in rows if customer_of.get(doc) == customer_of["D2"]}
        assert orders.affected_by("customers", (customer_of["D2"], "new")) == expected
    changes = ("D1", "K9", ""), ("D7", "K1", ""), ("D2", customer_of["D2"], "note")
    assert orders.affected_by("headers", *changes) == {
        number for number, doc, *_ in rows if doc in ("D1", "D7")
    }


def check_soundness(orders, shape, seed, count, steps):
    chance = random.Random(f"{shape}{seed}")
    rows = items(count, chance)
    outcome = define(orders, shape).book(rows)
    assert outcome.relates == ""
    before = results(outcome)
    for _ in range(steps):
        store = chance.choice(sorted({file.store for file in orders.files} or {"headers"}))
        key = chance.choice({"headers": DOCS, "centres": CENTRES, "customers": CUSTOMERS}[store])
        named = orders.affected_by(store, (*row_of(store, key, chance), chance.choice(["", "", "", "D"])))
        after = results(orders.book(rows))
        assert ANY in named or {row[0] for row in rows if before.get(row[0]) != after.get(row[0])} <= named
        before = after


@pytest.mark.parametrize(
    "shape", [shape for shape in AWKWARD if shape.startswith(("memo for t", "distinct"))]
)
def test_each_record_whose_result_changes_is_named(orders, shape):
    check_soundness(orders, shape, seed=0, count=30, steps=1)


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 18, 400])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_record_whose_result_changes_is_named_in_packages_of_any_size(orders, shape, count):
    check_soundness(orders, shape, seed=count, count=count, steps=4)


@pytest.mark.parametrize("shape", ["field routine", "distinct keys and merge", "meaning"])
def test_without_ties_the_keys_are_known_and_no_record(orders, shape):
    define(orders, shape).book([(1, "D1", "", "", 0), (2, "D1", "", "", 0), (3, "D7", "", "", 0)], ties=False)
    assert [file.rows for file in orders.files] == [2]
    assert orders.affected_by("headers", ("D7", "K1", "")) == {ANY}
    assert orders.affected_by("headers", ("D2", "K9", "")) == set()


@pytest.mark.parametrize(
    "rules",
    [
        field("return ctx.lookup('seasons', 'name', on=record.day)"),
        field("return ctx.lookup('seasons', 'name', on=record.day.isoformat())"),
        expert("package['result'] = ctx.lookup('seasons', 'name', on=package.day)"),
    ],
)
def test_a_key_date_is_followed(world, rules):
    own, fields = world({"day": "date"}), {"since": "date", "until": "date", "name": "text"}
    own.store("seasons", fields, ["since"], valid_from="since", valid_to="until")
    own.define(**rules).book([(month, date(2024, month, 1)) for month in (2, 3, 6)])
    assert own.affected_by("seasons", (date(2024, 3, 1), date(2024, 5, 31), "spring")) == {3}


def test_odd_keys_and_variables_do_not_stop_a_routine(world):
    own = world({"doc": "int"})
    own.store("numbers", {"doc": "int", "name": "text"}, ["doc"])
    own.store("texts", {"code": "char(2)", "name": "text"}, ["code"])
    body = (
        "sparse, lists = package.doc.astype(float).astype('Sparse'), package.doc.map(lambda doc: [doc])\n"
        "odd = [ctx.lookup('numbers', 'name', key) for key in (10**30, None, 'x', 1.5)]\n"
        "odd += [ctx.lookup('texts', 'name', key) for key in (chr(0xD800), 'long', 7)]\n"
        "package['result'] = [ctx.lookup('numbers', 'name', doc) for doc in package.doc]"
    )
    own.define(**expert(body)).book([(1, 5), (2, 6)])
    assert own.affected_by("numbers", (6, "six")) & {2, ANY}
    assert own.affected_by("numbers", (8, "eight")) == set()


def test_a_value_routine_with_a_memo_counts_for_any_record(orders):
    memo = "seen[value[1]] = seen.get(value[1]) or ctx.lookup('centres', 'name', 'C' + value[1])"
    routine = "seen = {}\n" + function("meaning", f"{memo}\nreturn seen[value[1]]")
    orders.objects = {"meanings": {"name_of": {"type": "routine", "routine": routine}}}
    outcome = orders.define("MEANING(doc, name_of)").book([(1, "D1", "", "", 0), (2, "E1", "", "", 0)])
    assert (outcome.relates, orders.affected_by("centres", ("C1", "new", ""))) == ("", {ANY})
