import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.core.management import call_command

from tests.support.installation import InProcess
from tests.support.users import user_with


@pytest.fixture
def idle(transactional_db, tmp_path):
    """A home on which no worker runs, so requests stay queued."""
    call_command("setup")
    return InProcess(tmp_path)


@pytest.fixture
def operator(client, db):
    client.force_login(user_with("olga", "administrator"))
    return client


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        content = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "slow" in self.path:
            self.server.is_reached.set()
            self.server.may_answer.wait()
        if self.server.status == 200:
            self.server.received.append(content | {"path": self.path})
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def receiver():
    """A webhook on loopback. Paths with "slow" answer only once `may_answer` is set."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.received, server.status = [], 200
        server.is_reached, server.may_answer = threading.Event(), threading.Event()
        server.url = f"json://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.may_answer.set()
        server.shutdown()
