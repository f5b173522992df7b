"""Which broker Loadlight's own Celery app talks to, and whom it believes there."""

import subprocess
import sys

import pytest

from tests.support.installation import Installation
from tests.support.programs import free_port, require
from tests.support.servers import Redis

CONNECT = """
import os
os.environ["DJANGO_SETTINGS_MODULE"] = "etlapp.settings"
from etlapp.celery import app
for connection in (app.connection_for_read(), app.connection_for_write()):
    connection.connect()
    print(connection.as_uri())
"""


class TlsRedis(Redis):
    """Its certificate is its own work, and names only 127.0.0.1."""

    def command(self):
        self.tls_port, self.certificate = free_port(), self.folder / "certificate"
        self.call(
            *(require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "certificate"),
        )
        tls = ["--tls-port", str(self.tls_port), "--tls-cert-file", "certificate", "--tls-key-file", "key"]
        return [*super().command(), *tls, "--tls-auth-clients", "no"]


@pytest.fixture(scope="module")
def redis():
    with TlsRedis() as server:
        yield server


def connect(tmp_path, **environment):
    options = {"env": Installation(tmp_path, **environment).environment, "text": True, "check": False}
    done = subprocess.run([sys.executable, "-c", CONNECT], capture_output=True, **options)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("address", "refusal"),
    [
        ("127.0.0.1:{port}/0", "self-signed certificate"),
        ("localhost:{port}/0?ssl_ca_certs={certificate}", "Hostname mismatch"),
        ("127.0.0.1:{port}/0?ssl_ca_certs={certificate}", None),
    ],
)
def test_rediss_checks_the_certificate(redis, tmp_path, address, refusal):
    url = "rediss://" + address.format(port=redis.tls_port, certificate=redis.certificate)
    said = connect(tmp_path, REDIS_URL=url)
    assert refusal in said if refusal else said.startswith("rediss://") and "Error" not in said


def test_another_applications_celery_variables_are_ignored(redis, tmp_path):
    names = ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL")
    foreign = dict.fromkeys(names, f"redis://127.0.0.1:{redis.port}/7")
    assert connect(tmp_path, REDIS_URL=redis.url, **foreign).count(f"127.0.0.1:{redis.port}/0\n") == 2
