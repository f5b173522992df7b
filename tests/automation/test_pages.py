import json

from etlapp.modeling import catalog
from etlapp.modeling.drafts import Draft, read_draft, save_draft
from etlapp.modeling.locking import locked_catalog
from tests.automation.shop import flow

BERLIN = {"cron": "30 2 * * MON", "time_zone": "Europe/Berlin"}


def test_a_schedule_is_set_paused_and_removed_on_the_loads_page_and_spares_a_draft(idle, operator):
    idle.apply(flow(idle, loads="a"))
    load = catalog.find("loads", "a")
    with locked_catalog():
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


def test_a_chains_form_keeps_its_schedule_and_a_copy_drops_it(idle, operator):
    idle.apply(flow(idle, loads="a") | {"chains": {"nightly": {"schedule": BERLIN, "steps": {"<b>": "a"}}}})
    form = operator.get("/chains/nightly/edit/").context
    steps, base = form["form"]["steps"].value(), form["feedback"].base
    twice = json.dumps(json.loads(steps) * 2)
    assert (
        "Two steps are called" in operator.post("/chains/nightly/edit/", {"steps": twice, "base": base}).text
    )
    renamed = {"steps": steps.replace("<b>", "<i>"), "base": base, "activate": "1"}
    operator.post("/chains/nightly/edit/", renamed)
    assert catalog.find("chains", "nightly").active.content == {"schedule": BERLIN, "steps": {"<i>": "a"}}
    assert "&lt;i&gt;" in operator.get("/chains/nightly/").text
    operator.post("/objects/chains/nightly/copy/", {"name": "twin"})
    listed = {row["chain"].name: row["spec"].content() for row in operator.get("/chains/").context["rows"]}
    assert listed["twin"] == {"steps": {"<i>": "a"}}
    operator.post("/objects/chains/twin/delete/")
    assert "twin/" not in operator.get("/chains/").text
