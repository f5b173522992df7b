"""The JSON API as a script uses it, with a real worker."""

import re

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from etlapp.access.models import Token
from etlapp.api.urls import api
from tests.monitor.pages import orders, orders_flow, words
from tests.support.users import user_with

pytestmark = pytest.mark.usefixtures("real_worker")

OPERATIONS = [
    (method, "/api/v1" + re.sub(r"{\w+}", "1", path))
    for path, methods in api.get_openapi_schema(path_prefix="/")["paths"].items()
    for method in methods
]


class Script:
    def __init__(self, token):
        self.client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {token}"})

    def get(self, path, status=200):
        return self._json(self.client.get(f"/api/v1{path}"), status)

    def post(self, path, status=202, **body):
        return self._json(self.client.post(f"/api/v1{path}", body, "application/json"), status)

    def upload(self, *rows):
        file = SimpleUploadedFile("orders.csv", orders(*rows).encode())
        queued = self._json(
            self.client.post("/api/v1/requests/upload", {"load": "load_orders", "file": file}), 202
        )
        return self.end_of(queued["request"])

    def end_of(self, number):
        return self.get(f"/requests/{number}?wait=60")

    def _json(self, response, status):
        assert response.status_code == status, response.text
        return response.json()


@pytest.fixture
def script(live):
    user_with("olga", "operator")
    flow = orders_flow()
    live.apply(flow | {"chains": {"nightly": {"steps": {"first": {"load": "load_orders"}}}}})
    return Script(live.ok("token", "olga").strip())


def test_a_script_starts_watches_reads_and_decides(live, script):
    live.write("orders.csv", orders("a,10,5.00,EUR", "b,20,7.25,EUR", "c,20,1.00,USD"))
    number = script.post("/requests", load="load_orders")["request"]
    held = script.end_of(number)
    assert (held["light"], held["started_by"], held["records"]["written"]) == ("yellow", "olga", 3)
    printed = live.show(number)
    del printed["messages"]
    assert held == {key: printed[key] for key in held}

    warnings = script.get(f"/requests/{number}/messages?type=W&id=ZDIV&limit=1&offset=1")
    assert warnings["count"] == 2
    assert [(m["package"], m["record"], m["line"], m["code_line"]) for m in warnings["messages"]] == [
        (2, 1, 4, 5)
    ]

    assert "Set it red instead" in script.post(f"/requests/{number}/cancel", 409)["detail"]
    assert "reason" in script.post(f"/requests/{number}/decide", 422, light="green", reason=" ")["detail"]
    script.post(f"/requests/{number}/decide", light="green", reason="Known")
    assert (
        "olga has already"
        in script.post(f"/requests/{number}/decide", 409, light="red", reason="No")["detail"]
    )
    assert script.end_of(number)["state"] == "published"
    assert live.query("SELECT sum(AMOUNT) FROM orders") == [("13.25",)]
    [load] = script.get("/loads")["loads"]
    assert (load["target"], load["last_request"]["request"]) == ("orders", number)


def test_a_script_uploads_restarts_cancels_and_lists(live, script):
    red = script.upload("a,99,5.00,EUR")
    assert (red["state"], red["first_error"]) == ("terminated", "Division 99 is closed")
    live.apply(orders_flow("def rule(source_fields, ctx):\n    ctx.monitor.warning('Odd')\n    return '10'"))
    script.post(f"/requests/{red['request']}/restart?definitions=current")
    assert script.end_of(red["request"])["state"] == "held"
    waiting = script.upload()
    assert script.post(f"/requests/{waiting['request']}/cancel", 200)["state"] == "cancelled"
    assert [each["request"] for each in script.get("/requests?light=yellow")["requests"]] == [red["request"]]
    second_page = script.get("/requests?load=load_orders&limit=1&offset=1")
    assert (second_page["count"], second_page["requests"][0]["request"]) == (2, red["request"])


def test_a_script_runs_a_chain_and_resumes_it(live, script):
    run = script.post("/runs", chain="nightly")["run"]
    assert script.get(f"/runs/{run}?wait=60")["light"] == "red"
    live.write("orders.csv", orders("a,10,5.00,EUR"))
    script.post(f"/runs/{run}/resume")
    assert [step["state"] for step in script.get(f"/runs/{run}?wait=60")["steps"]] == ["green"]
    assert "nothing to cancel" in script.post(f"/runs/{run}/cancel", 409)["detail"]
    assert [each["state"] for each in script.get("/runs?chain=nightly")["runs"]] == ["finished"]
    assert script.get("/chains") == {"chains": [{"chain": "nightly", "steps": ["first"]}]}


def test_every_refusal_is_json_that_names_its_cause(live, script):
    assert 'Did you mean "load_orders"' in script.post("/requests", 404, load="load_order")["detail"]
    assert "file" in script.post("/requests", 422, load="load_orders", file="/some/file.csv")["detail"]
    assert "load" in script.post("/requests", 422, load="a\0b")["detail"]
    assert "There is no request" in script.get(f"/requests/{10**30}", 404)["detail"]
    assert "There is no run 7" in script.get("/runs/7", 404)["detail"]
    for query in ("light=blue", "limit=0", "since=soon", "until=9999-12-31"):
        assert script.get(f"/requests?{query}", 422)["detail"].startswith(query.split("=")[0])
    assert "wait" in script.get("/requests/1?wait=600", 422)["detail"]
    assert "/api/v1/docs" in script.get("/requests/", 404)["detail"]
    assert "takes POST" in script.get("/requests/1/decide", 405)["detail"]
    broken = script.client.post("/api/v1/requests", "{load", "application/json")
    assert (broken.status_code, list(broken.json())) == (400, ["detail"])
    assert 'Did you mean "olga"' in live.refused("token", "olag")


def test_no_operation_takes_a_session_or_an_unknown_token(operator):
    assert ("post", "/api/v1/requests/1/decide") in OPERATIONS
    for method, url in OPERATIONS:
        for client in (operator, Script("loadlight_unknown").client):
            response = getattr(client, method)(url)
            assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer"), url


def test_a_token_is_shown_once_stored_hashed_and_revoked_only_by_its_owner(operator):
    created = operator.post("/tokens/", {"name": "<b>Cron</b>"})
    secret = re.search(r'id="secret"[^>]*>([^<]+)', created.text)[1]
    assert Script(secret).get("/requests") == {"count": 0, "requests": []}
    later = operator.get("/tokens/")
    assert secret not in later.text
    assert "<b>Cron</b>" in words(later)
    assert "Never" not in words(later)
    assert secret[10:-4] not in str([list(model.objects.values()) for model in apps.get_models()])

    revoke = f"/tokens/{Token.objects.get().pk}/revoke/"
    other = Client()
    other.force_login(user_with("otto", "operator"))
    assert "Cron" not in other.get("/tokens/").text
    assert other.post(revoke).status_code == 404
    operator.post(revoke)
    Script(secret).get("/requests", 401)


def test_the_token_of_a_deactivated_user_is_refused(django_user_model):
    user = user_with("otto", "operator")
    script = Script(Token.issue(user, "Cron"))
    assert "/api/v1/requests" in script.get("/openapi.json")["paths"]
    django_user_model.objects.update(is_active=False)
    script.get("/openapi.json", 401)
    script.get("/loads", 401)
