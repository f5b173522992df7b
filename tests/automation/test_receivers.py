"""An alert reaches each recipient once, and the data in it stays text."""

import json
import re
from urllib.parse import parse_qs

import pytest
import requests
from django.utils import timezone
from markdown_it import MarkdownIt

from etlapp.automation import outbox, receivers
from etlapp.encryption import encrypt
from etlapp.loads.models import Alert, Channel
from tests.support.programs import free_port

pytestmark = pytest.mark.django_db(transaction=True)

DATA = '"@everyone <!channel> <@&12> **paid** [click](https://example.com) `a` ``` # ~~b~~ \\" is no number.'
LINK = "https://loads.example.com/monitor/7/"
ANY_MENTION = re.compile(r"@[\w&]|<[!@]")


def post(url, text="It failed."):
    channel = Channel.objects.create(name="Team", encrypted_url=encrypt(url))
    channel.alerts.create(event="red", title="Request 7 of load_a is red", text=text, path="/monitor/7/")


def try_to_send(times=1):
    for _ in range(times):
        Alert.objects.exclude(due_at=None).update(due_at=timezone.now())
        outbox.send_due_and_wait()
    return Alert.objects.get()


@pytest.mark.parametrize(
    "recipients",
    [
        "to=ann@example.com,typo@example.com,bob@example.com",
        "to=typo@example.com&cc=ann@example.com&bcc=bob@example.com",
        "to=ann@example.com,bob@example.com&cc=typo@example.com",
    ],
)
def test_a_wrong_mail_address_is_tried_again_and_the_others_get_the_alert_once(mailbox, recipients):
    mailbox.unknown = {"typo@example.com"}
    post(mailbox.url(recipients), DATA)
    alert = try_to_send(times=3)
    assert sorted(address for address, _ in mailbox.received) == ["ann@example.com", "bob@example.com"]
    assert "typo@example.com" in alert.error
    assert "The other recipients have it" in alert.error
    mailbox.unknown = set()
    assert try_to_send(times=2).sent_at
    assert [address for address, _ in mailbox.received[2:]] == ["typo@example.com"]
    for _, mail in mailbox.received:
        assert mail["Subject"] == "Request 7 of load_a is red"
        assert mail.get_body(["plain"]).get_content().strip() == DATA


def test_a_webhook_that_takes_five_seconds_gets_the_alert_once(receiver):
    receiver.delay = 5
    post(f"{receiver.url}/slow")
    alert = try_to_send(times=2)
    assert (len(receiver.received), alert.error, alert.attempts) == (1, "", 1)


def test_an_alert_is_tried_again_if_nothing_listens():
    post(f"json://127.0.0.1:{free_port()}")
    alert = try_to_send(times=2)
    assert (alert.attempts, alert.sent_at) == (2, None)


def test_an_alert_that_got_no_answer_is_shown_as_unconfirmed_and_not_sent_again(receiver, operator):
    post(f"{receiver.url}/slow?rto=0.3")
    assert try_to_send(times=2).attempts == 1
    assert "Unconfirmed" in operator.get("/alerts/").text


def shown(markdown):
    """What a CommonMark reader makes of it. Anything but text is a failure."""
    blocks = MarkdownIt("commonmark").enable("strikethrough").parse(markdown)
    assert [block.type for block in blocks] == ["paragraph_open", "inline", "paragraph_close"]
    assert {part.type for part in blocks[1].children} == {"text", "softbreak"}
    return "".join(part.content or "\n" for part in blocks[1].children).replace("\u200b", "")


def test_data_stays_text_in_mattermost(receiver, settings):
    settings.PUBLIC_URL = "https://loads.example.com/"
    post(receiver.url.replace("json:", "mmost:") + "/token", DATA)
    try_to_send()
    [message] = receiver.received
    assert not ANY_MENTION.search(message["text"])
    assert shown(message["text"]) == f"Request 7 of load_a is red\n{DATA}\n{LINK}"
    assert message["text"].endswith(f"\n{LINK}")


@pytest.fixture
def body_for(monkeypatch):
    """What a hosted service would be sent. Nothing leaves this process."""
    bodies = []

    def keep(session, request, **options):
        bodies.append(request.body)
        response = requests.Response()
        response.status_code, response._content = 200, b"ok"
        return response

    def send(url):
        receivers.notify(url, Alert(event="red", title="Red", text=DATA), LINK)
        return bodies.pop()

    monkeypatch.setattr(requests.Session, "send", keep)
    return send


HOOK = f"{'1' * 24}/{'t' * 64}"


@pytest.mark.parametrize(
    ("url", "find"),
    [
        (f"discord://{HOOK}", lambda sent: sent["content"]),
        (f"discord://{HOOK}?format=markdown", lambda sent: sent["embeds"][0]["description"]),
        (f"guilded://{HOOK}", lambda sent: sent["content"]),
        (f"fluxer://{HOOK}", lambda sent: sent["content"]),
        ("rocket://a1b2c3/d4e5f6@127.0.0.1", lambda sent: sent["text"]),
    ],
)
def test_data_stays_text_in_other_services_with_markdown(body_for, url, find):
    sent = json.loads(body_for(url))
    assert not ANY_MENTION.search(find(sent))
    assert "allow_mentions" not in sent
    assert DATA in shown(find(sent).removeprefix("# Red").strip())


def test_data_stays_text_in_zulip_which_knows_no_escapes(body_for):
    [content] = parse_qs(body_for(f"zulip://bot@team/{'t' * 32}"))["content"]
    block, *link = MarkdownIt().parse(content)
    assert (block.type, block.content.replace("\u200b", "").strip(), link[1].content) == ("fence", DATA, LINK)
    assert not ANY_MENTION.search(content)
