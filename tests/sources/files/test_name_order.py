from itertools import pairwise
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from etlcore.sources.files.choosing.name_order import name_order


@pytest.mark.parametrize(
    "names",
    [
        "day.csv day1.csv day02.csv day2.csv day9.csv day10.csv days.csv",
        "2026-9-30.csv 2026-10-1.csv 2026-10-02.csv 2027-1-1.csv",
        "202601.csv 20260105.csv 202601051200.csv 20260106-9.csv 20260106-10.csv",
        "v1.9.csv v1.10.csv v2.0.csv",
        "9/b.csv 10/a.csv 10-late/a.csv",
        "part-9-f3a9c2d41b07.csv part-10-0b9e77c1aa52.csv",
        "01J9ZZZZZZZZZZZZZZZZZZZZZZ 01JA10ZZZZZZZZZZZZZZZZZZZZ 01JA9ZZZZZZZZZZZZZZZZZZZZZ",
    ],
)
def test_names_are_ordered_as_people_read_them(names):
    assert all(name_order(one) < name_order(other) for one, other in pairwise(names.split()))


@given(st.sets(st.integers(0, 2**127 - 1)), st.sampled_from(["{0}", "{0.hex}"]))
def test_ids_that_count_up_keep_their_order(numbers, notation):
    names = [f"sales_{notation.format(UUID(int=number))}.csv" for number in sorted(numbers)]
    assert all(name_order(one) < name_order(other) for one, other in pairwise(names))
