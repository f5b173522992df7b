import pytest
from django.urls import resolve, reverse
from django.utils import timezone

from etlapp.automation import outbox
from etlapp.loads.models import Alert, Channel
from etlapp.modeling.models import Definition
from tests.automation.shop import BAD, flow, run
from tests.support import orders
from tests.support.programs import wait_until

pytestmark = pytest.mark.usefixtures("real_worker")

SECRET = "s3cr3t-t0ken"


def add_channel(client, url, name="Team", events=("red", "yellow", "missed"), subjects=()):
    pks = list(Definition.objects.filter(name__in=subjects).values_list("pk", flat=True))
    return client.post("/alerts/channels/new/", {"name": name, "url": url, "events": events, "subjects": pks})


def press_test(client, name="Team"):
    client.post(reverse("monitor:test_channel", args=[Channel.objects.get(name=name).pk]))


def test_red_and_yellow_reach_the_channels_that_want_them_once_with_a_link(
    live, operator, receiver, settings
):
    settings.PUBLIC_URL = "https://loads.example.com/"
    live.apply(flow(live, {"b": "b", "c": "c"}, b={"on_error": "review", "mode": "delta"}))
    add_channel(operator, f"{receiver.url}/all")
    add_channel(operator, f"{receiver.url}/yellow", "Yellow", events=["yellow"])
    add_channel(operator, f"{receiver.url}/chain", "Chain", subjects=["nightly"])
    live.run("a")
    red, yellow = (live.run(load, BAD)["request"] for load in "ab")
    live.write("c.csv", BAD)
    chain = run(live)
    live.decide(yellow, "red")
    outboxes = [outbox.Outbox() for _ in range(3)]
    for each in outboxes:
        each.send_due()
    for each in outboxes:
        each.wait()
    of_chain = [f'Run {chain["run"]} of nightly: step "b" is red', f"Request {yellow + 1} of c is red"]
    titles = [f"Request {red} of a is red", f"Request {yellow} of b is yellow"]
    wanted = {"/all": titles + of_chain, "/yellow": titles[1:], "/chain": of_chain}
    assert sorted((got["path"], got["title"]) for got in receiver.received) == sorted(
        (path, title) for path in wanted for title in wanted[path]
    )
    message = next(got["message"] for got in receiver.received if got["title"] == titles[0])
    assert '"oops" is not a number' in message
    assert message.endswith(f"https://loads.example.com{reverse('monitor:request', args=[red])}")
    assert {resolve(alert.path).url_name for alert in Alert.objects.all()} == {"request", "run"}


def test_a_failing_receiver_is_retried_later_and_its_url_is_shown_nowhere(live, operator, receiver, caplog):
    live.apply(flow(live, loads="a"))
    add_channel(operator, f"{receiver.url}/{SECRET}")
    receiver.status = 503
    live.run("a", BAD)
    outbox.send_due_and_wait()
    receiver.status = 200
    outbox.send_due_and_wait()
    assert not receiver.received
    channel = Channel.objects.get()
    shown = operator.get("/alerts/").text + operator.get(f"/alerts/channels/{channel.pk}/").text
    assert "503" in shown
    assert SECRET not in shown + caplog.text + str(Channel.objects.values())
    operator.post(f"/alerts/channels/{channel.pk}/", {"name": "Renamed", "url": "", "events": ["red"]})
    Alert.objects.update(due_at=timezone.now())
    outbox.send_due_and_wait()
    outbox.send_due_and_wait()
    assert [got["path"] for got in receiver.received] == [f"/{SECRET}"]


def test_a_slow_receiver_holds_up_neither_loads_nor_other_channels(live, operator, receiver):
    live.apply(flow(live, loads="a"))
    add_channel(operator, f"{receiver.url}/slow?rto=50", "Slow")
    add_channel(operator, f"{receiver.url}/quick", "Quick")
    press_test(operator, "Slow")
    sender = outbox.Outbox()
    sender.send_due()
    assert receiver.is_reached.wait(30)
    live.run("a", BAD)
    sender.send_due()
    assert wait_until(lambda: receiver.received, "the alert")[0]["path"] == "/quick"
    receiver.may_answer.set()
    sender.wait()
    assert [got["path"] for got in receiver.received] == ["/quick", "/slow", "/slow"]


def test_a_url_that_apprise_cannot_use_is_refused_without_being_repeated(db, operator):
    page = add_channel(operator, f"http://127.0.0.1/{SECRET}").text
    assert "json://" in page.partition("errorlist")[2]
    assert SECRET not in page
    assert not Channel.objects.exists()


def test_a_chain_that_waits_behind_another_loads_held_request_says_so_and_why(live, operator, receiver):
    content = flow(live, {"b": "b"}, "ab")
    content["transformations"]["to_a"]["start_routine"] = orders.start_routine(
        'ctx.monitor.warning("Odd rate")'
    )
    content["transformations"]["to_b"]["target"] = "a_store"
    content["loads"]["a"]["on_error"] = "review"
    live.apply(content)
    add_channel(operator, f"{receiver.url}/load", "Load", subjects=["a"])
    add_channel(operator, f"{receiver.url}/chain", "Chain", subjects=["nightly"])
    held = live.run("a", orders.csv((2, 10, "oops"), (3, 10, "3.00")))["request"]
    waiting = run(live)
    outbox.send_due_and_wait()
    of_chain, of_load = sorted(receiver.received, key=lambda got: got["path"])
    assert of_load["message"].startswith("Odd rate")
    assert "1 of 2 records were rejected" in of_load["message"]
    assert of_chain["title"] == f"Request {held + 1} of b waits for request {held} of a"
    assert "Odd rate" in of_chain["message"]
    assert f"Run {waiting['run']} of nightly waits with it" in of_chain["message"]
