"""For a longer walk: WALK_SEEDS=1-20 WALK_STEPS=200 pytest -n 2 tests/model"""

import os

import pytest

from tests.model.layers.walk import Walk
from tests.model.test_walk import STEPS

FIRST, LAST = map(int, os.environ.get("WALK_SEEDS", "3-4").split("-"))


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_after_each_green_step_every_layer_equals_the_model(live, seed):
    walk = Walk(live, seed)
    for _ in range(STEPS):
        walk.step()
    walk.fetch_all()
    print(f"\n{dict(walk.done)}")
