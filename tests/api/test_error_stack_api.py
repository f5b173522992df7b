from tests.api.test_api import Script
from tests.support.stacks import book, csv, flow, waiting
from tests.support.users import user_with

ERRORS = "/loads/post/errors"


def test_a_script_lists_corrects_discards_and_reposts(live):
    script = Script(live.ok("token", user_with("operator", "operator").username).strip())
    live.apply(flow())
    live.run("post", csv((1, 1, "bad"), (2, 1, "bad"), (3, 1, "?"), (4, 1, 1, "250.00", "")))
    listed = script.get(f"{ERRORS}?offset=2")
    assert (listed["count"], [entry["unconfirmed"] for entry in listed["entries"]]) == (4, [False, True])
    odd, damaged = (entry["id"] for entry in listed["entries"])

    script.post(f"{ERRORS}/correct", 422, values={"amount": "5"})
    script.post(f"{ERRORS}/correct", 409, where={"amount": "none"}, values={"amount": "5"})
    script.post("/loads/unknown/errors/repost", 404)
    assert script.post(f"{ERRORS}/correct", 200, where={"amount": "bad"}, values={"amount": "5"}) == {
        "count": 2
    }
    assert script.post(f"{ERRORS}/discard", 200, ids=[odd], reason="A test") == {"count": 1}
    mended = {"ids": [damaged], "values": {"amount": "1250", "mode": ""}}
    assert 'is now "1"' in script.post(f"{ERRORS}/correct", 409, **mended, seen={"amount": "2"})["detail"]
    script.post(f"{ERRORS}/correct", 200, **mended, seen={"amount": "1"})

    assert script.end_of(script.post(f"{ERRORS}/repost")["request"])["light"] == "green"
    assert (book(live), waiting(live)) == ([(1, 5), (2, 5), (4, 1250)], [])
