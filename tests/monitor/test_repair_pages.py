"""A rebuild, an undo and a removal as their pages and the monitor show them."""

import re

import pytest

from etlapp.loads.models import BackgroundTask, LoadRequest
from etlcore.fields import Field, FieldType, Structure
from monitor.stores.selections import as_selection
from tests.monitor.pages import opened, table_rows, words
from tests.support import layers
from tests.support.layers import csv, sales, summary


def flow(amount="amount", **more):
    return layers.flow(
        inbound={"mode": "full"}, to_store={"rules": layers.RULES | {"amount": amount}}, **more
    )


@pytest.fixture
def loaded(live, operator):
    """Gives the numbers of two requests into the store, and of the delta behind them."""
    live.apply(flow())
    files = csv((1, "EU", 10), (2, "US", 20)), csv((2, "US", 25), (3, "EU", 1000))
    return [*(live.run("inbound", file)["request"] for file in files), live.run("outbound")["request"]]


def where(field, low, option="EQ"):
    return {"field": field, "sign": "I", "option": option, "low": low, "high": ""}


def confirm(client, page, **sent):
    task = re.search(r'name="confirmed" value="(\d+)"', page.text)[1]
    address = f"{page.request['PATH_INFO']}?{page.request['QUERY_STRING']}"
    return client.post(address, {"confirmed": task, "reason": "Wrong <b>file"} | sent, follow=True)


def test_an_undo_shows_its_effect_and_then_both_requests_name_each_other(live, loaded, operator):
    first, second, _ = loaded
    assert f'href="/monitor/{second}/undo/"' in operator.get(f"/monitor/{second}/delete/").text
    page = operator.get(f"/monitor/{second}/undo/", follow=True)
    assert "New rows 0 Changed 1 Deleted 1" in words(page)
    assert "amount 1,035.00 -1,005.00 30.00" in words(page)
    assert "Changed 2 US 25.00 → 20.00 Deleted 3 EU 1,000.00" in words(page)
    assert "outbound gets the difference with its next request" in words(page)
    assert "Give a reason" in words(confirm(operator, page, reason=" "))
    assert sales(live) == {"1": "10", "2": "25", "3": "1000"}

    done = confirm(operator, page)
    undo = done.context["run"].pk
    assert f"Request {second} is undone. Rows in sales: 0 new, 1 changed, 1 deleted." in words(done).replace(
        " .", "."
    )
    assert "Reason Wrong <b>file" in words(done)
    assert not re.search("no source|An edit|Extraction", words(done))
    assert sales(live) == {"1": "10", "2": "20"}
    assert confirm(operator, page).context["run"].pk == undo == LoadRequest.objects.latest("pk").pk
    assert f"This was started as request {undo}" in words(operator.get(page.redirect_chain[-1][0]))

    undone = operator.get(f"/monitor/{second}/")
    assert f"Undone by request {undo}" in words(undone)
    assert not re.search('id="(restart|undo|delete)"', undone.text)
    for url in (
        "/",
        "/monitor/",
        "/loads/",
        "/loads/inbound/",
        "/stores/sales/requests/",
        f"/monitor/{second}/",
    ):
        assert "status red" not in opened(operator, url).partition('id="light-red"')[0], url
    assert table_rows(operator.get("/monitor/?light=red")) == []
    assert [row.split()[:2] for row in table_rows(operator.get("/monitor/?light=undone"))] == [
        [str(second), "Undone"]
    ]
    today = dict(operator.get("/monitor/days/").context["page"])["inbound"][-1]
    assert today.newest == {"green": first, "undone": second}


def test_what_is_confirmed_is_what_was_previewed(live, loaded, operator):
    page = operator.post("/stores/sales/remove/", where("region", "EU") | {"reason": "Typed"}, follow=True)
    assert "Remove 2 rows" in words(page)
    assert 'value="Typed"' in page.text

    other = confirm(operator, page, **where("region", "US"))
    assert "Nothing was started, as the preview was of another selection" in words(other)
    assert "Remove 1 row " in words(other) + " "
    live.run("inbound", csv((4, "EU", 4)))
    assert 'name="confirmed"' not in operator.get(page.redirect_chain[-1][0]).text
    anew = confirm(operator, page, **where("region", "EU"))
    assert "have changed since the preview" in words(anew)
    assert "Remove 3 rows" in words(anew)
    assert 'value="Wrong &lt;b&gt;file"' in anew.text
    assert len(sales(live)) == 4

    assert "Where region = EU" in words(confirm(operator, anew, **where("region", "EU")))
    assert sales(live) == {"2": "25"}


def test_a_rebuild_is_not_started_on_rules_or_a_file_that_its_preview_has_not_seen(live, operator):
    live.apply(layers.flow(inbound={"mode": "snapshot"}))
    (live.folder / "in").mkdir()
    live.write("in/all.csv", csv((1, "EU", 10)))
    live.run("inbound")
    page = operator.post("/loads/inbound/rebuild/", follow=True)
    assert "No row of sales would change" in words(page)
    live.write("in/all.csv", csv((1, "EU", 100)))
    page = confirm(operator, page)
    assert "10.00 → 100.00" in words(page)
    live.apply(
        layers.flow(inbound={"mode": "snapshot"}, to_store={"rules": layers.RULES | {"amount": "amount * 2"}})
    )
    page = confirm(operator, page)
    assert ("10.00 → 200.00" in words(page), sales(live)) == (True, {"1": "10"})
    assert "Rebuilt." in words(confirm(operator, page, reason=""))
    assert sales(live) == {"1": "200"}


def test_a_part_of_a_cube_is_rebuilt(live, loaded, operator):
    doubling = flow()
    doubling["transformations"]["to_summary"]["rules"]["amount"] = "amount * 2"
    live.apply(doubling)
    assert operator.get("/loads/outbound/").text.count('href="/loads/outbound/rebuild/"') == 2
    page = operator.post("/loads/outbound/rebuild/", where("region", "US"), follow=True)
    assert "Changed US 25.00 → 50.00" in words(page)
    done = words(confirm(operator, page, **where("region", "US")))
    assert "It has changed the totals of 1 row in summary." in done
    assert "Mode Rebuild Where region = US" in done
    assert summary(live) == {"EU": "1010", "US": "50"}
    live.run("inbound", csv((4, "EU", 1)))
    live.ok("rebuild", "outbound")  # It fetches that change too, and so moves the pointer.
    assert " Rebuild " in table_rows(operator.get("/loads/outbound/pointer/"))[0]


def test_a_refusal_has_its_reason_and_no_button(live, loaded, operator):
    refused = operator.get(f"/monitor/{loaded[2]}/undo/")
    assert "as it is a delta from the store sales" in words(refused)
    assert 'name="reason"' not in refused.text
    assert 'id="undo"' not in operator.get(f"/monitor/{loaded[2]}/delete/").text
    for sent, said in (
        ({}, "Select the rows to remove"),
        (where("id", "<i>"), '"<i>" is no value of the type int'),
        (where("nope", "1"), "nope"),
        (where("id", "1", "XX"), "did not arrive whole"),
    ):
        page = operator.post("/stores/sales/remove/", sent | {"reason": "Typed"})
        assert (said in words(page), 'value="Typed"' in page.text) == (True, True)
    nothing = operator.post("/stores/sales/remove/", where("id", "9"), follow=True)
    assert ("No row of sales matches" in words(nothing), 'name="confirmed"' in nothing.text) == (True, False)


def test_a_preview_tells_of_rejected_records_and_a_refusal_links_to_the_request_in_the_way(
    live, loaded, operator
):
    failing = flow(outbound={"on_error": "review"})
    failing["transformations"]["to_summary"]["rules"]["amount"] = "amount / (id - 1)"
    live.apply(failing)
    said = "1 record would be rejected"
    assert said in words(operator.post("/loads/outbound/rebuild/", follow=True))
    assert said in live.ok("rebuild", "outbound", "--preview")
    held = live.result("rebuild", "outbound")["request"]
    assert (
        f'<a href="/monitor/{held}/">Request {held}</a> into summary'
        in operator.get("/stores/summary/remove/").text
    )


def test_an_undone_delta_keeps_its_pointer_and_a_repeat_warns(live, operator):
    live.apply(layers.flow())
    (live.folder / "in").mkdir()
    for day in (1, 2):
        live.write(f"in/{day}.csv", csv((day, "EU", 10)))
        number = live.run("inbound")["request"]
    live.ok("undo", number, "--reason", "Wrong file")
    assert "Pointer after 2.csv" in words(operator.get(f"/monitor/{number}/"))
    assert "Delta, undone" in words(operator.get("/loads/inbound/pointer/"))
    assert "A repeat brings its records back" in words(operator.get("/loads/inbound/pointer/repeat/"))
    live.result("run", "inbound", "--repeat")
    assert sales(live) == {"1": "10", "2": "10"}


def test_a_red_rebuild_leads_back_to_its_preview(live, loaded, operator):
    live.apply(flow("amount / (id - 1)"))
    red = live.result("rebuild", "inbound", "--where", "region=EU", "--reason", "Typed")
    page = operator.get(f"/monitor/{red['request']}/")
    assert "are as they were without this rebuild" in words(page)
    assert 'id="restart"' not in page.text
    again = operator.get(re.search(r'id="retry"[^>]* href="([^"]+)"', page.text)[1])
    assert ('value="EU"' in again.text, 'value="Typed"' in again.text) == (True, True)
    page = operator.post("/loads/inbound/rebuild/", where("region", "EU"), follow=True)
    assert ("The rebuild would turn red" in words(page), 'name="confirmed"' in page.text) == (True, False)


def test_an_undo_that_only_a_worker_can_refuse_says_why(live, operator):
    live.apply(layers.flow(inbound={"mode": "snapshot"}))
    (live.folder / "in").mkdir()
    live.write("in/all.csv", csv((1, "EU", 10)))
    number = live.run("inbound")["request"]
    live.ok("rebuild", "inbound")
    page, said = operator.get(f"/monitor/{number}/undo/", follow=True), "has rebuilt its rows from the source"
    assert (said in words(page), 'name="confirmed"' in page.text) == (True, False)
    red = live.result("undo", number, "--reason", "Typed")["request"]
    page = operator.get(f"/monitor/{red}/")
    assert said in words(page)
    assert "are as they were without this undo" in words(page)
    again = operator.get(re.search(r'id="retry"[^>]* href="([^"]+)"', page.text)[1], follow=True)
    assert 'value="Typed"' in again.text
    assert live.ok("show", red).endswith("It has changed nothing in the target.\n")


def test_a_removal_starts_from_the_grid_only_with_filters_that_mean_the_same(loaded, operator):
    def opened_from(query):
        grid = operator.get(f"/stores/sales/?{query}")
        link = re.search(r'id="remove"[^>]* href="([^"]+)"', grid.text)[1]
        return operator.get(link.replace("&amp;", "&"))

    assert [line["low"] for line in opened_from("f.region=%3DEU&f.amount=>5").context["lines"]] == ["EU", "5"]
    part = opened_from("f.region=e&f.amount=>5")
    assert (part.context["lines"], "are not taken over" in words(part)) == ([{}], True)


@pytest.mark.parametrize(
    ("kind", "text", "line"),
    [
        ("char(2)", "=EU", ("EQ", "EU", "")),
        ("char(2)", "<>", ("NE", "", "")),
        ("char(2)", "EU", None),
        ("char(2)", "E*", None),
        ("int", "5", ("EQ", "5", "")),
        ("int", "1..5", ("BT", "1", "5")),
        ("int", "<>5", ("NE", "5", "")),
        *(("int", text, None) for text in ("0", "<5", "<>0", "=", "-1..5", "x")),
        ("date", "2025-03-01", ("EQ", "2025-03-01", "")),
        ("date", "2025-03", None),
        ("date", "<2025-03-01", None),
        ("timestamp", "2025-03-01", None),
    ],
)
def test_which_filters_have_an_equal_selection(kind, text, line):
    found = as_selection(Structure("s", (Field("f", FieldType.parse(kind)),)), {"f": text})
    assert (found and (found["f"][0].option, found["f"][0].low, found["f"][0].high)) == line


def test_a_reworking_delta_is_held_with_both_remedies_and_says_what_it_has_read(live, operator):
    whole = flow()
    whole["stores"]["heads"] = {"type": "standard", "key": ["id"], "fields": layers.FIELDS}
    whole["transformations"]["to_heads"] = {"source": "file", "target": "heads", "rules": layers.RULES}
    whole["transformations"]["to_summary"]["rules"]["region"] = "LOOKUP(heads.region, id)"
    whole["loads"]["load_heads"] = {"transformation": "to_heads"}
    live.apply(whole)
    live.run("load_heads", csv((1, "EU", 0), (2, "EU", 0)))
    live.run("inbound", csv((1, "", 10), (2, "", 20)))
    live.run("outbound")
    live.run("load_heads", csv((1, "US", 0)))
    live.run("inbound", csv((2, "", 25)))
    number = live.run("outbound")["request"]

    page = words(operator.get(f"/monitor/{number}/")) + words(operator.get(f"/monitor/{number}/forecast/"))
    page += words(operator.get(f"/errands/{BackgroundTask.objects.latest('pk').pk}/"))
    for said in ("Follow the lookups", "Keep history as it was loaded", "New rows 1 Changed 1 Deleted 0"):
        assert said in page
    assert "Reworked, as values looked up in heads have changed" in page
    staged = operator.get(f"/monitor/{number}/packages/1/data/")
    assert sorted(row.partition(" ")[2] for row in table_rows(staged)) == [
        "1 10.00 Reworked: a value that it looked up has changed",
        "2 -20.00 X Meets no rule: what its key had booked is taken back",
        "2 25.00",
    ]
    assert "__" not in words(staged) + page
