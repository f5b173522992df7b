from functools import partial

import pytest

from etlcore.sandbox.routine_process import RoutineProcess
from tests.following.bench import World


@pytest.fixture(scope="module")
def process():
    with RoutineProcess() as process:
        yield process


@pytest.fixture
def world(tmp_path, process):
    return partial(World, tmp_path, process)
