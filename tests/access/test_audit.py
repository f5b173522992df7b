import pytest
from django.db import DatabaseError
from django.test import Client

from etlapp.access.models import AuditEvent, Token
from etlapp.modeling.activation import activate_flow
from etlapp.modeling.catalog import active_flow
from etlcore.definitions.flow import Flow
from tests.monitor.pages import words
from tests.support import layers


def test_pages_the_api_and_commands_all_leave_their_events(live, client_of):
    live.apply(layers.flow(inbound={"on_error": "review"}))
    operator = client_of("operator")
    script = Client(headers={"Authorization": f"Bearer {Token.issue(operator.user, 'Cron')}"})
    number = live.run("inbound", layers.csv((1, "EU", 1), (2, "EU", "bad"), (3, "EU", "worse")))["request"]
    decision = {"light": "red", "reason": "Ask accounting"}
    assert script.post(f"/api/v1/requests/{number}/decide", decision, "application/json").status_code == 202
    operator.post(f"/monitor/{number}/restart/")
    live.wait_for(number)
    live.decide(number, "green")
    live.ok("errors", "inbound", "--where", "id=2", "--set", "amount=2")
    live.ok("errors", "inbound", "--all", "--discard", "--reason", "Test rows")
    live.ok("pointer", "inbound", "--reset")
    live.ok("delete", number, "--reason", "Wrong month")
    client_of("modeller").post("/objects/loads/outbound/delete/")
    events = list(AuditEvent.objects.order_by("pk"))
    assert {event.subject for event in events if event.action == "activation"} == {
        *('source "file"', 'store "sales"', 'store "summary"', 'load "inbound"', 'load "outbound"'),
        *('transformation "to_sales"', 'transformation "to_summary"'),
    }
    request = f"Request {number} of inbound"
    assert [(each.way, each.action, each.subject, each.detail) for each in events[8:]] == [
        ("api", "decision", request, "Set red: Ask accounting"),
        ("page", "decision", request, "Restarted"),
        ("command", "decision", request, "Set green: Checked"),
        ("command", "correction", "Error stack of inbound", "1 record corrected: amount"),
        ("command", "discard", "Error stack of inbound", "2 records discarded: Test rows"),
        ("command", "pointer", "Pointer of inbound", "Reset"),
        ("command", "deletion", request, "Deleted: Wrong month"),
        ("page", "deletion", 'load "outbound"', "Deleted"),
    ]
    assert [each.user for each in events[8:] if each.way != "command"] == ["operator", "operator", "modeller"]


def test_a_change_whose_event_cannot_be_written_does_not_happen(db, monkeypatch):
    def full_disk(*_, **__):
        raise DatabaseError

    monkeypatch.setattr(AuditEvent, "save", full_disk)
    with pytest.raises(DatabaseError):
        activate_flow(Flow(libraries={"tools": "LIMIT = 1"}), "dana")
    assert not active_flow().libraries


def test_the_page_filters_by_each_column_and_keeps_text_as_text(client_of):
    admin, shared = client_of("administrator"), {"user": "olga", "way": "page", "action": "decision"}
    for subject, own in {
        "First": {"user": "dana"},
        "Second": {"way": "api"},
        "Third": {"action": "pointer"},
        "Fourth": {"detail": "<b>100%</b>"},
        "Fifth": {"at": "2020-03-01T23:00Z"},
    }.items():
        AuditEvent.objects.create(subject=subject, **shared | own)
    for query, subject in {
        "user=dana": "First",
        "way=api": "Second",
        "action=pointer": "Third",
        "q=%25": "Fourth",
        "since=2020-03-01&until=2020-03-01": "Fifth",
    }.items():
        assert [event.subject for event in admin.get(f"/audit/?{query}").context["page"]] == [subject]
    assert "&lt;b&gt;100%" in admin.get("/audit/").text
    assert "Enter a valid date" in words(admin.get("/audit/?since=soon"))
