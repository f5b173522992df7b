"""The real web process, behind a proxy that ends TLS."""

import re
import socket
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from tests.support.programs import wait_until

MB = 2**20


@pytest.fixture(scope="module")
def web(new_installation, tmp_path_factory):
    installation = new_installation(tmp_path_factory.mktemp("web"))
    installation.environment |= {
        "LOADLIGHT_URL": "https://loadlight.example",
        "LOADLIGHT_HSTS_SECONDS": "600",
    }
    with installation.started("web", "--port", 0) as (_, output):
        said = wait_until(lambda: re.search(r"(?s)port (\d+).*first login is in", output.read_text()), "web")
        password = (installation.home / "first_login").read_text().split()[-1]
        yield SimpleNamespace(port=int(said[1]), password=password, installation=installation, log=output)


def test_the_first_password_stays_out_of_the_log(web):
    assert web.password not in web.log.read_text()
    assert (web.installation.home / "first_login").stat().st_mode & 0o777 == 0o600


def call(web, method, path, body=None, **headers):
    connection = HTTPConnection("127.0.0.1", web.port, timeout=60)
    try:
        connection.request(
            method, path, body, {name.replace("_", "-"): text for name, text in headers.items()}
        )
        response = connection.getresponse()
        response.text = response.read().decode()
        return response
    finally:
        connection.close()


@pytest.mark.parametrize(
    ("path", "header", "status"),
    [
        ("/login/", "Accept: */*", 403),
        ("/loads/x/", "Cookie: sessionid=" + "a" * 32, 403),
        ("/api/v1/requests/upload", "Authorization: Bearer loadlight_wrong", 401),
        ("/api/v1/requests/upload", "Expect: 100-continue", 401),
    ],
)
def test_a_strangers_gigabyte_is_refused_before_any_of_it_is_sent(web, path, header, status):
    with socket.create_connection(("127.0.0.1", web.port), timeout=60) as client:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {1000 * MB}\r\n{header}\r\n\r\n"
        client.sendall(head.encode())
        assert int(client.recv(1000).split()[1]) == status


def test_so_is_a_body_in_chunks_before_it_ends(web):
    with socket.create_connection(("127.0.0.1", web.port), timeout=60) as client:
        client.sendall(b"POST /login/ HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n")
        client.sendall(b"%x\r\n" % (1000 * MB) + b"x" * 3 * MB)
        assert int(client.recv(1000).split()[1]) == 403


def test_a_client_that_sends_all_before_it_reads_learns_why(web):
    response = call(web, "POST", "/api/v1/requests/upload", b"x" * 30 * MB)
    assert response.status == 401 and "valid token" in response.text


def test_a_token_or_a_login_lets_a_large_body_through(web):
    token = web.installation.ok("token", "admin").strip()
    assert call(web, "POST", "/api/v1/requests", b" " * 3 * MB, Authorization=f"Bearer {token}").status == 413
    csrf = {"X-CSRFToken": "a" * 32, "Cookie": f"csrftoken={'a' * 32}", "Origin": "https://loadlight.example"}
    form = urlencode({"username": "admin", "password": web.password})
    login = call(web, "POST", "/login/", form, Content_Type="application/x-www-form-urlencoded", **csrf)
    csrf["Cookie"] += "; " + re.search(r"sessionid=\w+", str(login.headers))[0]
    assert call(web, "POST", "/tokens/", b"x" * 3 * MB, Content_Type="text/plain", **csrf).status == 200


def test_hsts_is_for_this_host_only_and_as_long_as_it_is_set(web):
    assert call(web, "GET", "/login/").headers["Strict-Transport-Security"] == "max-age=600"
