"""Random outputs, cuts and groupings against a dictionary that applies one record at a time."""

from collections import Counter
from decimal import Decimal
from unittest.mock import patch

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from etlcore.storage import batches
from etlcore.stores import widths
from etlcore.stores.activation import compaction, standard
from tests.stores.shelf import Shelf

pytestmark = pytest.mark.slow

FIELDS = {"a": "char(1)", "b": "int", "tag": "char(1)", "amount": "dec(9,2)", "n": "int"}
EMPTY = {"tag": "", "amount": None, "n": None}
QUICK = [Phase.generate]  # Shrinking a failure takes minutes.

numbers = st.none() | st.integers(-3, 3)
aggregations = st.sampled_from(["overwrite", "sum", "overwrite", "sum", "min", "max"])
writes = st.fixed_dictionaries(
    {"amount": aggregations}, optional={"tag": st.sampled_from(["overwrite", "max"]), "n": aggregations}
)


@st.composite
def outputs(draw, modes=("", "", "", "N", "A", "X", "R", "D")):
    sets = draw(st.lists(writes, min_size=1, max_size=3))
    record = st.tuples(
        st.sampled_from("pq"),
        st.sampled_from([None, 1, 2]),
        st.sampled_from(["", "x", "y"]),
        numbers.map(lambda number: number and Decimal(number) / 4),
        numbers,
        st.sampled_from(draw(st.sampled_from([modes, ("",)]))),
        st.integers(0, len(sets) - 1),
    )
    records = draw(st.lists(record, min_size=1, max_size=12))
    homes = [draw(st.integers(0, 2)) for _ in records]
    return records, sets, [[row for row, home in enumerate(homes) if home == p] for p in range(3)]


def apply(model, record, sets):
    a, b, tag, amount, n, mode, index = record
    sums = "sum" in sets[index].values()
    if mode == "D" or (mode == "R" and not sums):
        model.pop((a, b), None)
    elif mode != "X" or sums:
        row = model[a, b] = dict(model.get((a, b), EMPTY))
        for name, how in sets[index].items():
            value = {"tag": tag, "amount": amount, "n": n}[name]
            if how == "sum":
                row[name] = (row[name] or 0) + (value or 0)
            elif mode not in ("X", "R"):
                known = [each for each in (row[name], value) if each not in (None, "")]
                pick = {"min": min, "max": max}.get(how)
                row[name] = pick(known, default=EMPTY[name]) if pick else value


def image(key, row, mode):
    sign = -1 if mode in ("X", "R") else 1
    return (*key, row["tag"], *(row[name] and sign * row[name] for name in ("amount", "n")), mode)


def expected_log(key, before, after):
    if before == after:
        return []
    if before and after:
        return [image(key, before, "X"), image(key, after, "")]
    return [image(key, after, "N") if after else image(key, before, "R")]


def totals(rows):
    sums = Counter()
    for a, b, tag, amount, n, *_ in rows:
        sums.update({(a, b, tag, "amount"): amount or 0, (a, b, tag, "n"): n or 0})
    return {key: total for key, total in sums.items() if total}


WIDTHS = pytest.mark.parametrize("wide_from", [1000, 0], ids=["narrow", "wide"])


@WIDTHS
@settings(max_examples=10, phases=QUICK)
@given(
    st.lists(st.lists(outputs(), min_size=1, max_size=3), min_size=2, max_size=4),
    st.sampled_from([1, 150, 100_000]),
    st.sampled_from([2, 8192]),
)
def test_a_standard_store_agrees_with_a_dictionary(
    tmp_path_factory, wide_from, activations, batch_bytes, small_part
):
    store, model = Shelf(tmp_path_factory.mktemp("store"), FIELDS, ["a", "b"]), {}
    with (
        patch.object(batches, "BATCH_BYTES", batch_bytes),
        patch.object(widths, "WIDE_ROW_BYTES", wide_from),
        patch.object(standard, "_FEW_STORED_ROWS", 0),
        patch.multiple(compaction, SMALL_PART_ROWS=small_part, SMALL_PARTS_TO_MERGE=3),
    ):
        for together in activations:
            before = dict(model)
            for records, sets, _ in together:
                for record in records:
                    apply(model, record, sets)
            activated = store.activate(*(store.output(*output) for output in together))

            assert Counter(store.rows()) == Counter(image(key, row, "")[:-1] for key, row in model.items())
            log = store.changes(last=1)
            for key in {*before, *model, *(row[:2] for row in log)}:
                logged = [row for row in log if row[:2] == key]
                assert logged == expected_log(key, before.get(key), model.get(key))
            modes = Counter(row[-1] for row in log)
            assert (activated.new, activated.changed, activated.deleted) == tuple(modes[m] for m in "NXR")
            assert activated.state.rows == len(model)
            assert totals(store.changes()) == totals(store.rows())
    assert Counter(store.query("FROM s")) == Counter(store.rows())
    assert store.query("SELECT * EXCLUDE SEQUENCE FROM s__changes ORDER BY SEQUENCE") == store.changes()


@WIDTHS
@settings(max_examples=6, phases=QUICK)
@given(st.lists(outputs(modes=("", "A", "X", "R")) | st.integers(1, 5), min_size=3, max_size=8))
def test_an_append_store_and_a_cube_agree_with_a_list_of_requests(tmp_path_factory, wide_from, steps):
    root, requests = tmp_path_factory.mktemp("stores"), {}
    journal, cube = Shelf(root, FIELDS, type="append"), Shelf(root, FIELDS, ["a", "b", "tag"], "cube")
    with (
        patch.object(compaction, "SMALL_PARTS_TO_MERGE", 3),
        patch.object(widths, "WIDE_ROW_BYTES", wide_from),
    ):
        for step in steps:
            if isinstance(step, int):
                requests.pop(step, None)
                journal.delete(step)
                cube.delete(step)
            else:
                records, _, packages = step
                output = journal.output([record[:-1] for record in records], packages=packages)
                requests[output.request] = [record[:-1] for record in records]
                journal.activate(output)
                cube.activate(output)
            kept = [record for records in requests.values() for record in records]
            assert journal.changes() == kept
            assert journal.state.rows == len(kept)
            assert totals(cube.changes()) == totals(kept)
    expected = [(*record, number) for number, records in requests.items() for record in records]
    assert Counter(journal.query("FROM s")) == Counter(expected)
    assert Counter(journal.rows()) == Counter(record[:-1] for record in kept)
    assert totals(cube.rows()) == totals(kept)
    assert len(cube.rows()) == len({key[:3] for key in totals(kept)})
