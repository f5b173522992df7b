import json

import pytest

from etlapp.loads.models import StackEntry
from tests.support import layers
from tests.support.layers import csv, sales, stack

STACK = "/loads/inbound/errors/"


@pytest.fixture
def stacked(live):
    live.apply(layers.flow(inbound={"on_error": "continue"}))
    live.run("inbound", csv((1, "EU", 1), (2, "EU", "bad"), (3, "eu", "bad"), (4, "US", "<b>")))
    return live


def test_the_command_lists_corrects_and_discards_entries(stacked):
    listed = json.loads(stacked.ok("errors", "inbound", "--json"))["entries"]
    assert [(entry["line"], entry["values"]["amount"]) for entry in listed] == [
        (3, "bad"),
        (4, "bad"),
        (5, "<b>"),
    ]
    assert 'amount="<b>"' in stacked.ok("errors", "inbound")
    stacked.ok("errors", "inbound", "--where", "Region=EU", "--where", "amount=bad", "--set", "AMOUNT=2")
    stacked.ok("errors", "inbound", listed[2]["id"], "--discard", "--reason", "A test")
    assert stack(stacked) == [("2", "2"), ("3", "bad")]


def test_the_command_changes_nothing_on_an_unclear_choice(stacked):
    for arguments, words in [
        (["--set", "amount=1"], "Choose the entries"),
        ([10**20, "--set", "amount=1"], "does not wait"),
        (["--where", "id=9", "--set", "amount=1"], "No entry matches"),
        (["--all", "--set", "amont=1"], 'Did you mean "amount"'),
        (["--all", "--discard"], "Give a reason"),
    ]:
        assert words in stacked.refused("errors", "inbound", *arguments)
    assert stack(stacked) == [("2", "bad"), ("3", "bad"), ("4", "<b>")]


def test_a_value_that_two_notations_read_differently_is_refused(stacked):
    stacked.run("inbound", "id;region;amount;mode\n7;EU;1,5;\n8;EU;bad;\n")
    chosen = ["errors", "inbound", "--where", "amount=bad", "--set"]
    assert "differ in notation" in stacked.refused(*chosen, "amount=1.000")
    assert "Corrected 3 entries" in stacked.ok(*chosen, "amount=1000")


def test_all_means_the_entries_that_the_page_counted(stacked, operator):
    page = operator.get(STACK, {"value": "bad"})
    assert "&lt;b&gt;" in page.text
    stacked.run("inbound", csv((5, "EU", "bad")))
    change = {
        "all": "on",
        "newest": page.context["newest"],
        "action": "correct",
        "field": "amount",
        "value": "7",
    }
    operator.post(f"{STACK}?value=bad", change)
    assert stack(stacked) == [("2", "7"), ("3", "7"), ("4", "<b>"), ("5", "bad")]


def test_the_page_takes_as_many_queries_for_a_large_stack(stacked, operator, django_assert_max_num_queries):
    model = StackEntry.objects.values().first() | {"id": None}
    StackEntry.objects.bulk_create(StackEntry(**model | {"value": str(number)}) for number in range(500))
    with django_assert_max_num_queries(16):
        page = operator.get(STACK)
    assert (len(page.context["rows"]), page.context["groups"][0]["count"]) == (50, 2)


def test_a_deletion_takes_no_request_that_its_preview_did_not_list(stacked, operator):
    first = stacked.run("inbound", csv((6, "EU", 6)))["request"]
    assert "Delete 1 request" in operator.get(f"/monitor/{first}/delete/").text
    onward = stacked.run("outbound")["request"]
    answer = operator.post(f"/monitor/{first}/delete/", {"confirmed": f"{first}"})
    assert ("Nothing was deleted" in answer.text, sales(stacked)) == (True, {"1": "1", "6": "6"})
    operator.post(f"/monitor/{first}/delete/", {"confirmed": f"{first} {onward}"})
    assert sales(stacked) == {"1": "1"}
