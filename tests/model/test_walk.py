"""For a longer walk: WALK_SEEDS=1-20 WALK_STEPS=200 pytest -n 2 tests/model"""

import os

import pytest

from tests.model.walk import Walk

FIRST, LAST = map(int, os.environ.get("WALK_SEEDS", "1-3").split("-"))
STEPS = int(os.environ.get("WALK_STEPS", "40"))


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_after_each_step_the_stores_equal_the_model(live, seed):
    walk = Walk(live, seed)
    for _ in range(STEPS):
        walk.step()
    walk.finish()
    print(f"\n{dict(walk.done)}")
    assert walk.done["reposted entries"]
