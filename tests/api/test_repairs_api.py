import pytest

from etlapp.access.models import Token
from tests.support import layers
from tests.support.layers import csv, sales
from tests.support.users import user_with

EU = {"selection": {"region": [{"low": "EU"}]}}


@pytest.fixture
def call(live, client):
    headers = {"Authorization": f"Bearer {Token.issue(user_with('olga', 'operator'), 'script', 'olga')}"}

    def call(path, body=None, status=202):
        method = client.get if body is None else client.post
        answer = method(f"/api/v1/{path}", body, headers=headers, content_type="application/json")
        assert answer.status_code == status, answer.text
        return answer.json()

    live.apply(layers.flow(inbound={"mode": "full"}))
    return call


def test_each_repair_is_previewed_and_then_started_once(live, call):
    live.run("inbound", csv((1, "EU", 10), (2, "US", 20)))
    second = live.run("inbound", csv((3, "US", 30)))["request"]
    live.apply(
        layers.flow(inbound={"mode": "full"}, to_store={"rules": layers.RULES | {"amount": "amount * 2"}})
    )
    for path, body, change, rows in (
        ("loads/inbound/rebuild", EU, "+10.00", {"1": "20", "2": "20", "3": "30"}),
        (f"requests/{second}/undo", {}, "-30.00", {"1": "20", "2": "20"}),
        ("stores/sales/remove", EU, "-20.00", {"2": "20"}),
    ):
        number = call(f"{path}/preview", body)["preview"]
        preview = call(f"previews/{number}?wait=30", status=200)
        assert (preview["state"], preview["effect"]["movements"][0]["change"]) == ("done", change)
        confirmed = body | {"preview": number, "reason": "Wrong"}
        started = call(path, confirmed)["request"]
        assert call(path, confirmed)["request"] == started
        request = call(f"requests/{started}?wait=30", status=200)
        assert (request["mode"], request["reason"], sales(live)) == (path.split("/")[-1], "Wrong", rows)
    listed = {each["request"]: each for each in call("requests", status=200)["requests"]}
    assert listed[listed[second]["undone_by"]]["undoes"] == second


def test_refusals(live, call):
    live.run("inbound", csv((1, "EU", 10)))
    number = call("stores/sales/remove/preview", EU)["preview"]
    confirmed = {"preview": number, "reason": "Wrong"}
    other = {"selection": {"id": [{"low": "1"}]}}
    assert "another selection" in call("stores/sales/remove", other | confirmed, 409)["detail"]
    live.run("inbound", csv((2, "EU", 20)))
    assert "since the preview" in call("stores/sales/remove", EU | confirmed, 409)["detail"]
    assert "at least one field" in call("stores/sales/remove", {"reason": "Wrong"}, 409)["detail"]
    assert "nothing to rebuild" in call("loads/outbound/rebuild", {}, 409)["detail"]
    call("stores/sales/remove", EU | {"reason": " "}, 422)
    call("stores/sales/remove", {"selection": {"id": []}, "reason": "Wrong"}, 422)
    for path in ("stores/none/remove", "loads/none/rebuild", "requests/999999/undo"):
        call(path, {"reason": "Wrong"}, 404)
    call("previews/999999", status=404)
    assert sales(live) == {"1": "10", "2": "20"}
