import pytest

from tests.transform.bench import SHARED_PROCESS


@pytest.fixture(autouse=True, scope="module")
def _close_the_shared_process():
    with SHARED_PROCESS:
        yield
