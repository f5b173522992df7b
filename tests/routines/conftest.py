import pytest

from etlcore.sandbox.routine_process import RoutineProcess
from tests.routines.bench import Bench


@pytest.fixture(scope="session")
def shared_process():
    with RoutineProcess(seconds=60) as process:
        yield process


@pytest.fixture
def bench(shared_process, tmp_path):
    return Bench(shared_process, tmp_path)


@pytest.fixture
def own_bench(tmp_path):
    """For tests that end the child or change its limits."""
    with RoutineProcess(seconds=60) as process:
        yield Bench(process, tmp_path)
