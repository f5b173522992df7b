from collections import Counter
from decimal import Decimal

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from etlapp.ui.diff import side_by_side
from etlcore.dryruns.simulation.changes import Changes

packages = st.lists(st.tuples(st.integers(1, 5), st.sampled_from([None, 1, 2])), max_size=8)
texts = st.lists(st.sampled_from(["a", "a b", "a  c", "", "<b>"]), max_size=12)


def table(rows, kind=None):
    columns = [row[0] for row in rows], [row[1] for row in rows]
    return pa.table(
        {"RECORD": pa.array(columns[0], pa.int64()), "n": pa.array(columns[1], kind or pa.int64())}
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(packages, packages)
def test_both_packages_can_be_read_back_from_their_changes(before, after):
    rows = Changes(table(before), table(after), ["n"], 5).table(["n"])["rows"]
    written = [[(record, str(n or "")) for record, n in side] for side in (before, after)]
    assert [(row["record"], row["values"]["n"]) for row in rows if row["change"] != "removed"] == written[1]
    old = [(row["record"], (row["values"] | row["before"])["n"]) for row in rows if row["change"] != "added"]
    assert Counter(old) == Counter(written[0])


def test_a_wider_type_changes_no_value():
    before = table([(1, Decimal("1.50")), (2, Decimal("100.00")), (3, Decimal("10.00"))], pa.decimal128(9, 2))
    after = table(
        [(1, Decimal("1.500")), (2, Decimal("100.000")), (3, Decimal("1.000"))], pa.decimal128(9, 3)
    )
    assert Changes(before, after, ["n"], 3).counts == {"changed": 1, "added": 0, "removed": 0}


def test_a_change_far_down_a_package_is_among_the_rows_shown():
    before = [(record, 1) for record in range(1, 5001)]
    shown = Changes(table(before), table([*before[:-1], (5000, 2)]), ["n"], 5000).table(["n"])
    assert (len(shown["rows"]), shown["total"], shown["rows"][-1]["before"]) == (100, 5000, {"n": "1"})


@settings(max_examples=60, derandomize=True, deadline=None)
@given(texts, texts)
def test_both_texts_can_be_read_back_from_their_sides(old, new):
    rows = side_by_side(*("".join(f"{line}\n" for line in lines) for lines in (old, new)), is_whole=True)
    assert ["".join(text for text, _ in row.old.parts) for row in rows if row.old] == old
    assert ["".join(text for text, _ in row.new.parts) for row in rows if row.new] == new
