import os

import pytest

from etlcore.sandbox.child import landlock


@pytest.fixture(scope="session")
def needs_landlock():
    def check(abi=1):
        if landlock.abi() < abi:
            (pytest.fail if abi == 1 and os.environ.get("CI") else pytest.skip)(f"No Landlock ABI {abi}")

    return check
