"""The team installation's file, and its very commands as processes on real PostgreSQL and Redis."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import psutil
import psycopg
import pytest
import yaml

from tests.support import ledger
from tests.support.installation import Installation
from tests.support.programs import free_port, require, wait_until

CHECKOUT = Path(__file__).resolve().parents[2]
PASSWORDS = {"POSTGRES_PASSWORD": "one", "REDIS_PASSWORD": "two"}
OWN_SERVICES = ("web", "worker", "sweeper")


def config(**variables):
    """With these variables in .env, as the manual has it."""
    with TemporaryDirectory() as folder:
        shutil.copy(CHECKOUT / "docker-compose.yml", folder)
        Path(folder, ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        options = {"cwd": folder, "env": {"PATH": os.environ["PATH"]}, "text": True}
        return subprocess.run(
            [require("docker-compose"), "config"], capture_output=True, check=False, **options
        )


@pytest.fixture(scope="module")
def services():
    done = config(**PASSWORDS)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["services"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_there_is_no_default_password(missing):
    done = config(**{name: value for name, value in PASSWORDS.items() if name != missing})
    assert done.returncode != 0
    assert missing in done.stderr


def test_settings_reach_every_process_of_loadlight():
    chosen = {
        "ERP_URL": "postgresql://reader:secret@erp.example/erp?sslmode=require",
        "LOADLIGHT_HSTS_SECONDS": "600",
        "LOADLIGHT_ALLOWED_FOLDERS": "/in:/out",
        "LOADLIGHT_LEASE_SECONDS": "90",
        "LOADLIGHT_MAX_UPLOAD_MB": "50",
        "LOADLIGHT_URL": "https://loadlight.example",
    }
    services = yaml.safe_load(config(**PASSWORDS, **chosen).stdout)["services"]
    for name in OWN_SERVICES:
        assert chosen.items() <= services[name]["environment"].items()


def test_further_drivers_reach_the_image_and_no_connection_reaches_the_servers():
    done = config(**PASSWORDS, LOADLIGHT_DRIVERS="sqlalchemy-hana hdbcli", ERP_URL="hana://erp.example")
    services = yaml.safe_load(done.stdout)["services"]
    assert {services[name]["build"]["args"]["DRIVERS"] for name in OWN_SERVICES} == {"sqlalchemy-hana hdbcli"}
    assert re.search(r"(?s)\nARG DRIVERS.*pip install [^\n]*\$DRIVERS", (CHECKOUT / "Dockerfile").read_text())
    assert not any("ERP_URL" in services[name]["environment"] for name in ("postgres", "redis"))


def test_only_the_web_port_is_published_and_nothing_runs_as_root(services):
    assert [name for name, service in services.items() if "ports" in service] == ["web"]
    assert all("healthcheck" in service for service in services.values())
    assert {name: service["user"] for name, service in services.items() if "build" not in service} == {
        "postgres": "postgres",
        "redis": "redis",
    }
    assert re.findall(r"^USER (\w+)", (CHECKOUT / "Dockerfile").read_text(), re.MULTILINE) == ["loadlight"]


@pytest.mark.slow
def test_its_commands_run_the_ledger_job_on_two_prefork_workers(services, tmp_path, postgres, redis_server):
    database, port = postgres.new_database(), free_port()
    team = Installation(tmp_path, DATABASE_URL=database, REDIS_URL=redis_server.url, LOADLIGHT_PORT=str(port))
    commands = {name: services[name]["command"][1:] for name in OWN_SERVICES}
    checks = {name: services[name]["healthcheck"]["test"][2:] for name in OWN_SERVICES}
    assert [team.command(*check).returncode for check in checks.values()] == [1, 1, 1]

    with ExitStack() as stack, psycopg.connect(database, autocommit=True) as connection:
        _, output = stack.enter_context(team.started(*commands["web"]))
        stack.enter_context(team.started(*commands["sweeper"]))
        workers = [
            psutil.Process(stack.enter_context(team.started(*commands["worker"]))[0].pid) for _ in "12"
        ]
        wait_until(lambda: "first login is in" in output.read_text(), "the first login")
        wait_until(lambda: all(worker.children() for worker in workers), "the pools")
        for check in checks.values():
            wait_until(lambda check=check: team.command(*check).returncode == 0, check)
        with urlopen(f"http://127.0.0.1:{port}/") as page:
            assert "/login/" in page.url
        ledger.run_job(team, 4000, 100)
        names = connection.execute("SELECT DISTINCT worker FROM loadlight_loads_datapackage").fetchall()
        parents = {psutil.Process(int(name.rsplit(":")[-1])).parent() for (name,) in names}
    assert parents == set(workers)
    assert not (team.home / "loadlight.sqlite3").exists()
    assert not (team.home / "broker").exists()


def test_the_deployment_check_is_clean_behind_tls(tmp_path):
    team = Installation(tmp_path, LOADLIGHT_URL="https://loadlight.example")
    assert "no issues (2 silenced)" in team.ok("check", "--deploy", "--fail-level", "WARNING")
