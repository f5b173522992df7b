"""Taking a remedy: who may, and what becomes of the request, the line and the definitions."""

from dataclasses import replace

import pytest
from django.test import Client

from etlapp.access.models import Token
from etlapp.admin.inventory import listed_files
from etlapp.loads.models import LoadRequest
from etlapp.loads.requests.objects import renaming
from etlapp.modeling import catalog
from etlapp.modeling.drafts import read_draft, save_draft
from etlapp.modeling.locking import locked_catalog
from tests.loads.steps.safeguards.repeats.test_duplicates import centres, csv, flow
from tests.support import layers
from tests.support.orders import start_routine
from tests.support.users import user_with

TWICE = [(1, "A", 5), (2, "A", 7)]


def client_of(role):
    client = Client()
    client.force_login(user_with(role, role))
    return client


def test_a_modeller_and_an_operator_each_do_their_part(live):
    live.apply(flow())
    number = live.run("l", csv(TWICE))["request"]
    operator, modeller, path = client_of("operator"), client_of("modeller"), f"/monitor/{number}/remedy/"
    assert operator.post(path, {"remedy": 1}).status_code == 403
    assert "does not offer that" in modeller.post(path, {"remedy": 1, "label": "Other"}, follow=True).text
    assert "duplicates" not in live.ok("export")

    assert "An operator can now" in modeller.post(path, {"remedy": 1}, follow=True).text
    assert live.show(number)["state"] == "held"
    operator.post(path, {"remedy": 1})
    assert (live.wait_for(number)["state"], centres(live)) == ("published", {"A": 7})
    assert "offers no remedy" in live.refused("remedy", number, 1)


def test_a_script_takes_a_remedy(live):
    live.apply(flow())
    number = live.run("l", csv(TWICE))["request"]
    secret = live.ok("token", user_with("ada", "administrator").username, "--name", "job").split()[-1]
    assert Token.objects.count() == 1
    client = Client(headers={"Authorization": f"Bearer {secret}"})
    held = client.get(f"/api/v1/requests/{number}").json()
    assert (held["remedies"][0], held["merged"], held["holds"][0]["id"]) == (
        "Let the last record win",
        1,
        "MERGE",
    )
    assert (
        client.post(f"/api/v1/requests/{number}/remedy", {"remedy": 1}, "application/json").status_code == 202
    )
    assert live.wait_for(number)["state"] == "published"


def test_the_request_keeps_its_place_and_a_draft_stays_a_draft(live):
    live.apply(flow())
    first, second = (live.run("l", csv(rows))["request"] for rows in (TWICE, [(3, "A", 9)]))
    load = catalog.find("loads", "l")
    draft = read_draft(load)
    with locked_catalog():
        save_draft(load, replace(draft, spec=draft.spec.model_copy(update={"max_errors": 3})), "mia")

    assert live.result("remedy", first, 1)["state"] == "published"
    assert (live.wait_for(second)["state"], centres(live)) == ("published", {"A": 9})
    load = catalog.find("loads", "l")
    assert load.active.content == {"transformation": "t", "duplicates": "last"}
    assert read_draft(load).spec.content() == {"transformation": "t", "max_errors": 3, "duplicates": "last"}


def test_a_remedy_follows_its_object_through_a_renaming(live):
    live.apply(flow())
    number = live.run("l", csv(TWICE))["request"]
    live.decide(number, "red")
    renaming.rename(catalog.find("loads", "l"), "postings", "mia")
    assert live.result("remedy", number, 1)["state"] == "published"
    assert catalog.find("loads", "postings").active.content["duplicates"] == "last"


@pytest.mark.parametrize("mode", ["full", "delta"])
@pytest.mark.parametrize(("remedy", "total"), [("Always round", "501.01"), ("Make amount", "501.005")])
def test_a_remedy_loads_the_held_records_although_the_next_delivery_has_come(live, mode, remedy, total):
    content = layers.flow(inbound={"mode": mode}, store={"fields": layers.FIELDS | {"amount": "dec(17,3)"}})
    live.apply(content)
    (live.folder / "in").mkdir()
    live.write("in/day.csv", layers.csv((4, "EU", "1.005"), (5, "EU", 500)))
    held = live.run("inbound")
    live.write("in/day.csv", layers.csv((6, "EU", 7)))
    [number] = [place for place, label in enumerate(held["remedies"], 1) if label.startswith(remedy)]
    assert live.result("remedy", held["request"], number)["light"] == "green"
    assert live.query(f"SELECT sum(amount) - {total} = 0 FROM sales") == [("true",)]
    assert (live.run("inbound")["light"], set(layers.sales(live))) == ("green", {"4", "5", "6"})


def test_a_remedy_cuts_the_held_records_anew_although_their_file_is_gone(live):
    first = {"start_routine": start_routine('return source_package.drop_duplicates("id")')}
    live.apply(layers.flow(inbound={"package_size": 2}, to_store=first))
    (live.folder / "in").mkdir()
    file = live.write("in/day.csv", layers.csv((1, "EU", 10), (2, "EU", 20), (3, "EU", 30), (1, "EU", 11)))
    held = live.run("inbound")
    file.unlink()
    [number] = [
        place for place, label in enumerate(held["remedies"], 1) if label.startswith("Keep the records")
    ]
    request = live.result("remedy", held["request"], number)
    assert (request["light"], layers.sales(live)) == ("green", {"1": "10", "2": "20", "3": "30"})
    assert request["records"]["read"] == 4
    live.write("in/copy.csv", layers.csv((1, "EU", 10), (2, "EU", 20), (3, "EU", 30), (1, "EU", 11)))
    assert live.run("inbound")["records"]["read"] == 0


def test_the_records_that_wait_to_be_cut_anew_are_listed_for_backups_and_housekeeping(live):
    live.apply(layers.flow())
    request = LoadRequest.objects.get(pk=live.run("inbound", layers.csv((1, "EU", 10)))["request"])
    staged = request.packages.get().staged
    request.packages.all().delete()
    LoadRequest.objects.filter(pk=request.pk).update(bounds={"to_cut": [staged]})
    assert staged in [each.file for each in listed_files()]
