"""Rows that would stay behind in a target that is overwritten, or vanish from it."""

import pytest

from etlapp.loads.models import LoadMessage, LoadRequest
from tests.admin.test_housekeeping import clean_up_after
from tests.loads.steps.safeguards.dropped.test_snapshot_keys import sql
from tests.support import layers
from tests.support.layers import FIELDS, csv, sales

BY_ID = {"type": "standard", "key": ["id"]}


def holds(request):
    return [(hold["id"], hold["number"], *hold["examples"]) for hold in request["holds"]]


def remedied(live, request, number):
    return live.result("remedy", request["request"], number)["state"]


def deliver(live, **files):
    (live.folder / "in").mkdir(exist_ok=True)
    for name, rows in files.items():
        live.write(f"in/{name}.csv", csv(*((key, "EU", amount) for key, amount in rows.items())))
    return live.run("inbound")


def test_a_full_load_from_a_store_offers_to_remove_the_row_of_a_deleted_request(live):
    (path := live.folder / "mart.db").touch()
    flow = layers.flow(outbound={"mode": "full"}, second=BY_ID)
    del flow["stores"]["summary"]
    table = {"type": "sql", "connection": "db", "table": "sales", "key": ["id"], "fields": FIELDS}
    live.apply(flow | {"connections": {"db": f"sqlite:///{path}"}, "destinations": {"summary": table}})
    wrong = deliver(live, a={1: 10, 99: 5000})
    live.run("outbound")
    live.ok("delete", wrong["request"], "--yes")
    deliver(live, a={1: 10, 2: 5})
    request = live.run("outbound")
    assert holds(request) == [("POINTER", 4, 'id "99"')]
    assert (remedied(live, request, 1), sql(path, "SELECT sum(amount) FROM sales")) == ("published", [(15,)])


def test_a_key_that_is_corrected_in_the_stack_and_then_in_the_store_keeps_its_row(live):
    second = BY_ID | {"fields": FIELDS | {"id": "numc(1)"}}
    live.apply(layers.flow(outbound={"on_error": "continue"}, second=second))
    deliver(live, a={1: 10, 33: 20, 44: 5})
    live.run("outbound")
    for wrong, right in ((33, 3), (44, 4)):
        live.ok("errors", "outbound", "--where", f"id={wrong}", "--set", f"id={right}")
    live.ok("repost", "outbound")
    live.run("inbound", csv((3, "EU", 21)))
    live.run("inbound", csv((33, "", "", "D"), (44, "", "", "D")))
    assert (live.run("outbound")["state"], sales(live, "summary")) == ("published", {"1": "10", "3": "21"})


def test_a_file_that_is_corrected_in_place_offers_to_take_back_the_keys_that_it_has_lost(live):
    live.apply(layers.flow())
    deliver(live, **{"20261130": {5: 1, 6: 2}, "20261201": {1: 10, 22: 20, 6: 900}})
    request = deliver(live, **{"20261201": {1: 10, 2: 20}})
    assert sorted(holds(request)) == [("DELTA", 16, 'id "22"'), ("DELTA", 16, 'id "6"')]
    assert request["remedies"][0].startswith("The file was corrected")
    assert remedied(live, request, 1) == "published"
    assert sales(live) == {"1": "10", "2": "20", "5": "1", "6": "2"}
    live.ok("verify", "inbound")


def test_a_key_that_two_files_lose_in_turn_is_taken_back(live):
    live.apply(layers.flow())
    deliver(live, **{"2026-01": {1: 10, 4: 40}})
    deliver(live, **{"2026-02": {4: 45, 5: 5}})
    live.decide(deliver(live, **{"2026-01": {1: 10}})["request"], "green")
    request = deliver(live, **{"2026-02": {5: 5}})
    assert holds(request) == [("DELTA", 16, 'id "4"')]
    assert (remedied(live, request, 1), sales(live)) == ("published", {"1": "10", "5": "5"})


def test_a_name_without_a_date_is_a_correction_only_where_names_do_not_come_again(live):
    live.apply(layers.flow())
    deliver(live, a={1: 10})
    assert deliver(live, a={2: 20})["state"] == "published"
    deliver(live, b={3: 1})
    deliver(live, c={4: 1})
    request = deliver(live, c={5: 1})
    assert holds(request) == [("DELTA", 16, 'id "4"')]
    assert (remedied(live, request, 2), len(sales(live))) == ("published", 5)


def notes(request):
    return list(LoadMessage.objects.filter(request=request["request"], message_id="DELTA", number=17))


def test_a_file_under_one_name_is_a_correction_if_it_repeats_half_of_its_records(live):
    live.apply(layers.flow(inbound={"on_error": "continue"}))
    deliver(live, stock={8: 1, 9: 1})
    daily = deliver(live, stock={1: 10, 2: 20, 9: 2})
    assert (daily["state"], len(notes(daily)), "1 key" in notes(daily)[0].text) == ("published", 1, True)
    assert deliver(live, stock={1: 10, 2: 21, 9: 2})["state"] == "published"
    request = deliver(live, stock={1: 10, 2: 21})
    assert holds(request) == [("DELTA", 16, 'id "9"')]
    assert (remedied(live, request, 1), sales(live)) == ("published", {"1": "10", "2": "21", "8": "1"})
    assert deliver(live, stock={1: 10, 2: "bad"})["state"] == "published"
    assert deliver(live, stock={1: 10, 3: 30})["state"] == "published"
    window = deliver(live, stock={3: 30, 4: 40})
    assert (holds(window), remedied(live, window, 2)) == ([("DELTA", 16, 'id "1"')], "published")
    assert (deliver(live, stock={4: 40, 5: 50})["state"], len(sales(live))) == ("published", 6)


def test_a_whole_extract_under_one_name_can_become_a_snapshot_also_after_housekeeping(live):
    live.apply(layers.flow())
    deliver(live, stock={1: 1, 2: 2, 3: 3})
    deliver(live, stock={1: 9, 2: 2, 3: 3})
    clean_up_after(live, 400)
    request = deliver(live, stock={1: 9, 2: 2})
    assert holds(request) == [("DELTA", 16, 'id "3"')]
    assert (remedied(live, request, 3), sales(live)) == ("published", {"1": "9", "2": "2"})


def test_one_of_several_files_is_corrected_after_housekeeping(live):
    live.apply(layers.flow())
    deliver(live, **{"20261130": {5: 1, 6: 2}, "20261201": {1: 10, 22: 20, 6: 900}})
    clean_up_after(live, 400)
    request = deliver(live, **{"20261201": {1: 10, 2: 20}})
    assert (request["state"], request["remedies"][0]) == ("held", "Reset the pointer and read everything")
    request = live.result("remedy", request["request"], 1)
    assert holds(request) == [("DELTA", 16, 'id "22"')]
    assert remedied(live, request, 1) == "published"
    assert sales(live) == {"1": "10", "2": "20", "5": "1", "6": "2"}


@pytest.mark.parametrize("is_merged", [False, True])
def test_one_that_loses_no_key_stays_green_after_housekeeping(live, is_merged):
    live.apply(layers.flow())
    for key in (20, 21) if is_merged else ():
        deliver(live, **{f"202611{key}": {key: 1}})
    deliver(live, **{"20261129": {7: 1, 8: 1}, "20261130": {5: 1, 6: 2}, "20261201": {1: 10, 6: 900}})
    clean_up_after(live, 400)
    assert LoadRequest.objects.filter(key_files=[]).exists() == is_merged
    lacking = deliver(live, **{"20261201": {2: 20, 6: 900}})
    assert holds(lacking) == [("DELTA", 16, 'id "1"')]
    live.decide(lacking["request"], "red")
    assert holds(deliver(live, **{"20261201": {1: 11, 2: 20, 6: 900}})) == []


def test_a_changed_file_whose_earlier_keys_were_not_kept_is_held_once(live):
    (path := live.folder / "mart.db").touch()
    flow = layers.flow()
    del flow["stores"], flow["transformations"]["to_summary"], flow["loads"]["outbound"]
    table = {"type": "sql", "connection": "db", "table": "sales", "key": ["id"], "fields": FIELDS}
    live.apply(flow | {"connections": {"db": f"sqlite:///{path}"}, "destinations": {"sales": table}})
    deliver(live, **{"20261201": {1: 10, 22: 20}})
    clean_up_after(live, 400)
    LoadRequest.objects.update(key_files=None)
    request = deliver(live, **{"20261201": {1: 10, 2: 20}})
    assert holds(request) == [("DELTA", 16)]
    live.decide(request["request"], "green")
    assert holds(deliver(live, **{"20261201": {1: 11, 2: 20}, "20261202": {3: 1}})) == []


SPREAD = """
def expert_routine(source_package, ctx):
    rows = spread_over_months(source_package, "first", "last", "amount")
    return rows[["RECORD", "RECORDMODE", "id", "month", "amount"]]
"""
CONTRACT = {"id": "int", "first": "date", "last": "date", "amount": "dec(15,2)"}
MONTHS = {"id": "int", "month": "numc(6)", "amount": "dec(15,2)"}


def spreading(source, fields, how):
    """The load `near` spreads the source's records, and `far` those of a standard store behind it."""
    months = {"type": "standard", "key": ["id", "month"], "fields": MONTHS}
    copying = {"source": "source", "target": "contracts", "rules": {name: name for name in fields}}
    return {
        "sources": {"source": source | {"fields": fields}},
        "stores": {"contracts": BY_ID | {"fields": fields}, "near_months": months, "far_months": months},
        "transformations": {
            "to_inbound": copying,
            "to_near": {"source": "source", "target": "near_months"} | how,
            "to_far": {"source": "contracts", "target": "far_months"} | how,
        },
        "loads": {n: {"transformation": f"to_{n}", "mode": "delta"} for n in ("inbound", "near", "far")},
    }


def total(live, load):
    return live.query(f"SELECT sum(amount)::INT FROM {load}_months")[0][0]


def test_the_months_that_a_shortened_contract_no_longer_has_are_removed(live):
    (live.folder / "in").mkdir()
    live.apply(spreading({"type": "file", "path": "in/*.csv"}, CONTRACT, {"expert_routine": SPREAD}))

    def changed(name, *rows):
        live.write(f"in/{name}.csv", "\n".join(["id,first,last,amount", *rows, ""]))
        live.run("inbound")
        return {load: live.run(load) for load in ("near", "far")}

    changed(1, "1,2026-01-01,2026-03-31,900", "2,2026-01-01,2026-03-31,90")
    near, far = changed(2, "1,2026-01-01,2026-02-28,600").values()
    assert holds(near) == [("WATCH", 13, 'id "1", month "202603"')]
    assert (remedied(live, near, 1), total(live, "near")) == ("published", "690")
    assert (far["state"], total(live, "far")) == ("published", "690")
    clean_up_after(live, 400)
    for load, request in changed(3, "2,2026-02-01,2026-02-28,7").items():
        assert (request["state"], total(live, load)) == ("published", "607")
    # Without a source's key, a record that shares no row with an earlier one may be another record.
    request = changed(4, "2,2027-01-01,2027-02-28,10")["near"]
    assert holds(request) == [("WATCH", 13, 'id "2", month "202602"')]
    live.decide(request["request"], "green")
    assert (total(live, "near"), total(live, "far")) == ("617", "610")


def test_so_is_the_row_of_a_rule_group_that_skips_the_new_state(live):
    path = live.folder / "erp.db"
    sql(path, "CREATE TABLE t (id INTEGER PRIMARY KEY, p1 INTEGER, p2 INTEGER)")
    sql(path, "INSERT INTO t VALUES (1, 10, 20), (2, 1, 2)")
    table = {"type": "sql", "connection": "erp", "table": "t", "key": "id", "delta": {"type": "trigger"}}
    groups = {
        f"p{n}": {"month": {"constant": f"20260{n}"}, "amount": f"IF(p{n} = 0, SKIP_RECORD(), p{n})"}
        for n in (1, 2)
    }
    fields = dict.fromkeys(("id", "p1", "p2"), "int")
    flow = spreading(table, fields, {"rules": {"id": "id"}, "rule_groups": groups})
    live.apply(flow | {"connections": {"erp": f"sqlite:///{path}"}})
    for load in flow["loads"]:
        live.run(load)
    sql(path, "UPDATE t SET p1 = 30, p2 = 0 WHERE id = 1")
    live.run("inbound")
    assert holds(request := live.run("near")) == [("WATCH", 13, 'id "1", month "202602"')]
    assert (remedied(live, request, 1), total(live, "near")) == ("published", "33")
    assert (live.run("far")["state"], total(live, "far")) == ("published", "33")


def test_an_init_knows_the_keys_of_a_repair_load_but_not_those_of_another_filter(live):
    flow = layers.flow(outbound={"filter": {"region": [{"low": "EU"}]}}, second=BY_ID)
    repair = flow["loads"]["outbound"] | {"mode": "full"}
    flow["loads"] |= {"repair": repair, "other": repair | {"filter": {"region": [{"low": "US"}]}}}
    live.apply(flow)
    live.run("inbound", csv((1, "EU", 10), (2, "US", 20)))
    live.run("outbound")
    live.run("inbound", csv((3, "EU", 5)))
    live.run("repair")
    live.run("other")
    live.run("inbound", csv((3, "", "", "D")))
    live.ok("pointer", "outbound", "--reset", "--yes")
    assert holds(request := live.run("outbound")) == [("SNAPSHOT", 6, 'id "3"')]
    assert (remedied(live, request, 1), sales(live, "summary")) == ("published", {"1": "10", "2": "20"})


@pytest.mark.parametrize("is_expired", [False, True])
def test_a_new_version_of_a_file_offers_to_take_back_the_keys_that_it_lacks(live, is_expired):
    def corrected(name, rows, key):
        request = deliver(live, **{name: rows})
        assert holds(request) == [("DELTA", 16, f'id "{key}"')]
        if (state := remedied(live, request, 1)) == "held" and is_expired:
            state = remedied(live, request, 1)  # Only reading everything has told which rows are to go.
        assert state == "published"
        return sales(live)

    live.apply(layers.flow())
    deliver(live, **{"2025-12": {3: 5}})
    deliver(live, **{"2026-01": {1: 10, 2: 20, 3: 30, 4: 40}})
    assert holds(deliver(live, **{"2026-01_v2": {1: 11, 2: 20, 3: 30, 4: 40}})) == []
    if is_expired:
        clean_up_after(live, 400)
    assert corrected("2026-01_v3", {1: 12, 2: 20, 3: 30}, 4) == {"1": "12", "2": "20", "3": "30"}
    assert corrected("2026-01_v4", {1: 13, 2: 20}, 3) == {"1": "13", "2": "20", "3": "5"}
    assert holds(deliver(live, **{"2026-02": {6: 1}})) == holds(deliver(live, **{"2026-02_2": {7: 1}})) == []
    request = deliver(live, **{"2025-12": {3: 6}})
    assert [each[:2] for each in holds(request)] == [("DELTA", 8)]
    live.decide(request["request"], "green")
    live.ok("pointer", "inbound", "--reset", "--yes")
    assert holds(live.run("inbound")) == []
    assert sales(live) == {"1": "13", "2": "20", "3": "6", "6": "1", "7": "1"}
