"""Installs into a new environment, so it needs a package index: run it with `pytest -m install`."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.support import ledger
from tests.support.installation import Installation

pytestmark = pytest.mark.install

CHECKOUT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, CHECKOUT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_an_installed_copy_serves_a_styled_page_and_runs_the_ledger_job(tmp_path, programs, origin):
    pip = [programs / "python", "-m", "pip", "--quiet"]
    subprocess.run([*pip, "uninstall", "--yes", "loadlight"], check=True)
    subprocess.run(
        [*pip, "install", "--no-compile", "-c", CHECKOUT / "requirements.txt", origin(tmp_path)], check=True
    )
    installed = Installation(tmp_path, [programs / "loadlight"], PYTHONDONTWRITEBYTECODE="")
    with installed.serving():
        with urlopen(installed.url) as page:
            assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page.read().decode())
        assert any(asset.endswith(".css") for asset in assets)
        for asset in assets:
            with urlopen(installed.url + asset) as response:
                assert response.read()
        ledger.run_job(installed, 2000)
