import json

from etlapp.modeling import catalog
from etlapp.modeling.drafts import Draft, read_draft, save_draft
from tests.automation.shop import flow

BERLIN = {"cron": "30 2 * * MON", "time_zone": "Europe/Berlin"}


def test_a_schedule_is_set_paused_and_removed_on_the_loads_page_and_spares_a_draft(idle, operator):
    idle.apply(flow(idle, loads="a"))
    load = catalog.find("loads", "a")
    save_draft(load, Draft(read_draft(load).spec.model_copy(update={"max_errors": 7})), "dana")
    assert "has a bad hour" in operator.post("/schedules/loads/a/", BERLIN | {"cron": "0 25 * * *"}).text
    page = operator.post("/schedules/loads/a/", BERLIN, follow=True).text
    assert page.count(" 02:30 CE") == 5
    active, draft = catalog.active_flow().loads["a"], read_draft(catalog.find("loads", "a")).spec
    assert (active.max_errors, draft.max_errors) == (1000, 7)
    assert dict(active.schedule) == dict(draft.schedule) == BERLIN
    assert "by olga" in operator.post("/schedules/loads/a/pause/", follow=True).text
    assert "Next times" in operator.post("/schedules/loads/a/resume/", follow=True).text
    assert "Add schedule" in operator.post("/schedules/loads/a/", {"remove": "1"}, follow=True).text


def test_a_copy_of_a_chain_has_its_steps_but_no_schedule_and_can_be_deleted(idle, operator):
    idle.apply(flow(idle, loads="a") | {"chains": {"nightly": {"schedule": BERLIN, "steps": {"<b>": "a"}}}})
    steps = operator.get("/chains/-/new/?copy=nightly").context["form"]["steps"].value()
    assert (
        "has this name too"
        in operator.post("/chains/-/new/?copy=nightly", {"name": "a", "steps": steps}).text
    )
    twice = json.dumps(json.loads(steps) * 2)
    assert "Two steps are called" in operator.post("/chains/-/new/", {"name": "twin", "steps": twice}).text
    operator.post("/chains/-/new/?copy=nightly", {"name": "twin", "steps": steps, "activate": "1"})
    twin = catalog.find("chains", "twin")
    assert twin.active.content == {"steps": {"<b>": "a"}}
    assert "&lt;b&gt;" in operator.get("/chains/twin/").text
    listed = operator.post(f"/drafts/{twin.pk}/delete/", follow=True)
    assert [row["chain"].name for row in listed.context["rows"]] == ["nightly"]
