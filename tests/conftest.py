from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.fixtures"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "samples"


def pytest_collection_modifyitems(items):
    """The acceptance tests and those with installations of their own are the longest, so they start first."""
    items.sort(
        key=lambda item: (item.path.parent.name != "acceptance", "new_installation" not in item.fixturenames)
    )


@pytest.fixture(scope="session")
def samples():
    """Public files that other people wrote. They are not part of this repository."""
    if not SAMPLES.is_dir():
        pytest.skip(f"The public samples are not in {SAMPLES}")
    return SAMPLES
