import json
import re

from etlapp.loads.models import LoadRequest, Plan, PointerMove, StoreVersion
from tests.loads.dryruns.bills import FLOW
from tests.support.data_files import data_files

HEADER = "BELNR,KIND,AMOUNT,WAERS\n"


def traces():
    return data_files(), [model.objects.count() for model in (LoadRequest, Plan, PointerMove, StoreVersion)]


def test_a_simulation_shows_steps_and_differences_and_writes_nothing(ada, live):
    live.run("load_bills")
    ada.rule(amount="IF(KIND = 'B', SKIP_RECORD(), CURRENCY_SHIFT(AMOUNT, WAERS) * 2)")
    before = traces()
    result = live.result("run", "load_bills", "--simulate")
    assert traces() == before
    assert (result["light"], result["is_whole"], result["packages"]) == ("yellow", True, 2)
    assert "drops the latest records of rows that this load wrote" in result["messages"][0]["text"]
    assert (result["records"]["filtered"], result["records"]["written"]) == (1, 2)
    assert result["effect"] == {"new": 0, "changed": 2, "deleted": 0}
    assert [(step["name"], step["records_out"]) for step in result["steps"]] == [
        ("convert", 2),
        ("rules", 1),
        ("check", 1),
    ]
    found = result["differences"]
    assert [
        (row["package"], row["record"], row["change"], row["before"]) for row in found["table"]["rows"]
    ] == [
        (1, 1, "changed", {"amount": "1005.000"}),
        (1, 2, "removed", {}),
        (2, 1, "changed", {"amount": "0.010"}),
    ]
    assert [(total["unit"], total["difference"]) for total in found["totals"]] == [
        ("EUR", "-19.990"),
        ("JPY", "1005.000"),
    ]
    printed = live.ok("run", "load_bills", "--simulate", "--records", 1)
    assert "Covered the first 1 record" in printed
    assert "1005.000 > 2010.000" in printed
    page = ada.text(ada.post("simulate", "post", records="all", package=2))
    assert "Would be yellow All 3 records of bills" in page
    assert "amount EUR 20.010 0.020 -19.990" in page
    assert "Package 2 after each step" in page


def test_a_simulation_ends_as_the_request_does(ada, live):
    aborting = "IF(KIND = 'X', ABORT_PACKAGE('No X'), KIND)"
    live.apply(FLOW.replace("kind: KIND", f"kind: {aborting}"))
    files = ["1,A,1,EUR\n2,A,1,EUR\n3,A,x,EUR\n", "1,X,1,EUR\n", None]
    lights = []
    for on_error, rows in [*(("fail", rows) for rows in files), ("continue", files[0]), ("review", files[0])]:
        live.apply(
            {"loads": {"load_bills": {"transformation": "post", "package_size": 2, "on_error": on_error}}}
        )
        file = live.write("other.csv", HEADER + rows) if rows else live.folder / "missing.csv"
        simulated = live.result("run", "load_bills", "--simulate", "--file", file)
        real = live.run("load_bills", file)
        for key in ("light", "records"):
            assert simulated[key] == real[key]
        assert sorted(m["text"] for m in simulated["messages"]) == sorted(m["text"] for m in real["messages"])
        lights.append(simulated["light"])
    assert lights == ["red", "red", "red", "green", "yellow"]
    assert simulated["shown_package"] == 2


def test_a_delta_simulates_what_would_come_next_and_leaves_the_pointer(ada, live):
    copy = {"type": "standard", "key": "document", "fields": {"document": "char(10)"}}
    live.apply(
        {
            "stores": {"copy": copy},
            "transformations": {
                "on": {"source": "ledger", "target": "copy", "rules": {"document": "document"}}
            },
            "loads": {"load_copy": {"transformation": "on", "mode": "delta"}},
        }
    )
    live.run("load_bills")
    live.run("load_copy")
    live.run("load_bills", f"{HEADER}9,A,1,EUR\n")
    assert live.result("run", "load_copy", "--simulate")["records"]["read"] == 1
    assert live.result("run", "load_copy", "--simulate", "--full")["records"]["read"] == 4
    assert live.run("load_copy")["records"]["read"] == 1


def test_a_changed_aggregation_is_a_difference_though_the_rows_are_equal(ada, live):
    ada.rule(amount={"formula": "CURRENCY_SHIFT(AMOUNT, WAERS)", "aggregation": "sum"})
    found = json.loads(live.ok("run", "load_bills", "--simulate", "--json"))["differences"]
    assert found["changed"] == 0
    assert found["writes"] == ["The target's amount is updated by sum, no longer by overwrite."]


def test_a_faulty_draft_or_call_is_refused_with_its_cause(ada, live):
    ada.rule(kind="KIN")
    assert "rules.kind" in live.refused("run", "load_bills", "--simulate")
    assert "cannot run while it has errors" in ada.post("simulate_load", "load_bills")
    assert 'Did you mean "load_bills"' in live.refused("run", "load_bill", "--simulate")
    assert live.command("run", "load_bills", "--records", 5).returncode == 2
    assert live.command("run", "load_bills", "--simulate", "--records", 0).returncode == 2
    assert not LoadRequest.objects.exists()


def test_an_extractor_is_sampled_and_a_transformation_without_a_load_is_simulated(ada, live):
    endless = "def extract(ctx):\n    while True:\n        yield {'N': str(ctx.simulation)}\n"
    live.apply(
        {
            "sources": {"api": {"type": "python", "fields": {"N": "char(5)"}, "extractor": endless}},
            "transformations": {"pull": {"source": "api", "target": "ledger", "rules": {"document": "N"}}},
        }
    )
    assert ada.values("pull") == {"document": "True > True"}
    ada.edit("pull", rule_groups={"one": {}, "two": {"document": "'2'"}})
    assert "The first 1,000 records of api" in ada.text(ada.post("simulate", "pull"))
    assert (ada.result["differences"]["added"], ada.result["effect"]["new"]) == (1000, 2)
    ada.trial(
        "rule", "def rule(source_fields, ctx):\n    return 'x'\n", query="?group=two&field=kind", name="pull"
    )
    assert ada.result["step"]["package"]["rows"][0]["values"]["→ kind"] == "x"


def test_a_message_links_to_the_routine_of_a_field_with_slashes_in_its_name(ada, live):
    live.apply(FLOW.replace("kind:", "/BIC/ZKIND:"))
    routine = "def rule(source_fields, ctx):\n    ctx.monitor.warning('Odd')\n    return 'A'"
    ada.rule(**{"/BIC/ZKIND": {"routine": routine}})
    page = ada.post("simulate", "post")
    url, title = re.search(r'href="([^"]*/routines/[^"]*)">([^<]*)', page).groups()
    assert title == "Routine for field /BIC/ZKIND, line 2"
    assert "Field routine for /BIC/ZKIND" in ada.client.get(url).text
