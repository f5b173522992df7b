"""Records of one request that go into one row."""

import pytest

from etlapp.admin.housekeeping import expiry
from tests.admin.test_housekeeping import clean_up_after

FIELDS = {"doc": "int", "centre": "char(4)", "amount": "dec(25,2)"}
BY_CENTRE = {"centre": "char(4)", "amount": "dec(25,2)"}
POSTINGS = [(doc, f"C{doc % 8}", doc * 10) for doc in range(20)]
COLLECT = """
def expert_routine(source_package, ctx):
    return source_package.groupby("centre").agg({"amount": "sum", "RECORD": "min"})
"""


def csv(rows):
    return "doc,centre,amount,mode\n" + "".join(",".join(map(str, (*row, "")[:4])) + "\n" for row in rows)


def flow(source=None, load=None, **transformation):
    rules = {} if "expert_routine" in transformation else {"rules": {name: name for name in BY_CENTRE}}
    return {
        "sources": {"file": {"type": "file", "fields": FIELDS | {"mode": "char(1)"}} | (source or {})},
        "stores": {"centres": {"type": "standard", "key": ["centre"], "fields": BY_CENTRE}},
        "transformations": {"t": {"source": "file", "target": "centres"} | rules | transformation},
        "loads": {"l": {"transformation": "t"} | (load or {})},
    }


def centres(live):
    return {centre: int(amount) for centre, amount in live.query("SELECT centre, amount::INT FROM centres")}


def holds(request):
    return [(hold["id"], hold["number"], hold["count"]) for hold in request["holds"]]


@pytest.mark.parametrize("package_size", [3, 50])
def test_postings_that_overwrite_each_other_are_held_until_the_last_may_win(live, package_size):
    live.apply(flow(load={"package_size": package_size}))
    request = live.run("l", csv(POSTINGS))
    assert (holds(request), request["merged"], centres(live)) == ([("MERGE", 2, 12)], 12, {})
    assert request["holds"][0]["examples"][0].startswith('centre "C0" gets amount "')
    assert "(line " in request["holds"][0]["examples"][0]
    assert live.ok("show", request["request"]).splitlines()[2].startswith("Held: Different records overwrite")

    assert live.result("remedy", request["request"], 1)["state"] == "published"
    assert centres(live) == {centre: amount for _, centre, amount in POSTINGS}
    assert "duplicates: last" in live.ok("export")
    again = live.run("l", csv(POSTINGS[::-1]))
    assert (again["state"], again["merged"]) == ("published", 12)


@pytest.mark.parametrize(
    ("changes", "rows", "expected"),
    [
        ({}, [(1, "A", 5), (2, "A", 5)], {"A": 5}),
        ({"source": {"record_mode": "mode"}}, [(1, "A", 5), (1, "A", 7)], {"A": 7}),
        (
            {"rules": {"centre": "centre", "amount": {"formula": "amount", "aggregation": "sum"}}},
            [(1, "A", 5), (2, "A", 7)],
            {"A": 12},
        ),
    ],
    ids=["equal values", "a record mode", "a sum"],
)
def test_a_merge_that_loses_nothing_is_only_counted(live, changes, rows, expected):
    live.apply(flow(**changes))
    request = live.run("l", csv(rows))
    assert (request["state"], request["merged"], centres(live)) == ("published", 1, expected)


def test_postings_are_added_up_by_the_other_remedy(live):
    live.apply(flow())
    request = live.run("l", csv([(1, "A", 5), (2, "A", 7)]))
    assert request["remedies"] == ["Let the last record win", "Add up amount"]
    assert (live.result("remedy", request["request"], 2)["state"], centres(live)) == ("published", {"A": 12})


@pytest.mark.parametrize("activation", ["automatic", "manual"])
def test_adding_up_is_no_longer_offered_once_the_store_has_rows(live, activation):
    content = flow()
    [store] = content["stores"].values()
    store["activation"] = activation
    live.apply(content)
    number = live.run("l", csv([(1, "A", 5), (2, "A", 7)]))["request"]
    live.decide(number, "red")
    live.run("l", csv([(1, "A", 12)]))
    assert "does not offer that remedy" in live.refused("remedy", number, 2)
    assert "Not possible now. Request" in live.show(number)["remedies"][0]
    assert live.run("l", csv([(1, "A", 5), (2, "A", 7)]))["remedies"] == ["Let the last record win"]


def test_a_store_that_holds_data_sums_anew_only_if_all_its_files_can_be_read_again(live):
    live.apply(flow({"path": "day*.csv"}, {"mode": "delta"}))
    live.write("day1.csv", csv([(1, "A", 1), (2, "B", 40)]))
    live.run("l")
    live.write("day2.csv", csv([(3, "A", 5), (4, "A", 7)]))
    request = live.run("l")
    assert request["remedies"][0].startswith("Add up amount, delete")
    for name in ("day1.csv", "day2.csv"):
        loaded = (live.folder / name).read_text()
        live.write(name, loaded.replace("A", "C"))
        assert f"{name} of request" in live.refused("remedy", request["request"], 1)
        assert (live.show(request["request"])["state"], centres(live)) == ("held", {"A": 1, "B": 40})
        live.write(name, loaded)
    (live.folder / "day1.csv").rename(live.folder / "day0.csv")
    done = live.result("remedy", request["request"], 1)
    assert (done["state"], centres(live)) == ("published", {"A": 13, "B": 40})
    assert done["decisions"][-1]["reason"].startswith("Add up amount, delete")


def test_a_routines_totals_can_be_summed_anew_after_housekeeping(live, monkeypatch):
    live.apply(flow({"path": "day*.csv"}, {"mode": "delta"}, expert_routine=COLLECT))
    live.write("day1.csv", csv([(1, "A", 10), (2, "A", 20)]))
    live.run("l")
    monkeypatch.setattr(expiry, "compared_by_next_requests", lambda _: set())  # The first release kept none.
    clean_up_after(live, 400)
    live.write("day2.csv", csv([(3, "A", 5)]))
    request = live.run("l")
    assert "overwrite earlier totals" in request["holds"][0]["cause"]
    assert (live.result("remedy", request["request"], 1)["state"], centres(live)) == ("published", {"A": 35})


def test_a_cent_is_a_difference(live):
    live.apply(flow())
    assert holds(live.run("l", csv([(1, "A", "0.00"), (2, "A", "-0.01")]))) == [("MERGE", 2, 1)]


def test_a_later_file_brings_later_versions(live):
    live.apply(flow({"path": "month-*.csv"}))
    live.write("month-1.csv", csv([(1, "A", 5)]))
    live.write("month-2.csv", csv([(2, "A", 7)]))
    assert (live.run("l")["state"], centres(live)) == ("published", {"A": 7})


def test_two_rule_groups_that_overwrite_one_field_are_held_even_with_a_record_mode(live):
    live.apply(
        flow(
            {"record_mode": "mode"},
            rule_groups={"own": {"amount": "amount"}, "offset": {"amount": "-amount"}},
        )
    )
    assert holds(live.run("l", csv([(1, "A", 5)]))) == [("MERGE", 2, 1)]


@pytest.mark.parametrize("source", [{}, {"record_mode": "mode"}])
@pytest.mark.parametrize("rows", [6, 10])
def test_totals_of_packages_never_overwrite_each_other_even_if_equal(live, source, rows):
    ones = csv((doc, "A", "1.00") for doc in range(rows))
    live.apply(flow(source, {"package_size": 5}, expert_routine=COLLECT))
    request = live.run("l", ones)
    assert holds(request) == [("MERGE", 2, 1)]
    live.decide(request["request"], "red")
    live.apply(
        flow(source, {"package_size": 5}, expert_routine=COLLECT, expert_aggregation={"amount": "sum"})
    )
    assert (live.run("l", ones)["state"], centres(live)) == ("published", {"A": rows})


def layered(store, **load):
    content = flow({"record_mode": "mode"}, {"mode": "delta"} | load)
    content["stores"]["items"] = store | {"fields": FIELDS}
    content["transformations"]["t"]["source"] = "items"
    content["transformations"]["in"] = {"source": "file", "target": "items", "rules": {f: f for f in FIELDS}}
    content["loads"]["inbound"] = {"transformation": "in"}
    return content


def test_versions_of_one_source_key_are_green_and_different_keys_are_held(live):
    live.apply(layered({"type": "standard", "key": ["doc"]}))
    live.run("l")
    for amount in (5, 6, 7):
        live.run("inbound", csv([(9, "A", amount)]))
    assert (live.run("l")["state"], centres(live)) == ("published", {"A": 7})
    live.run("inbound", csv([(9, "A", 8)]))
    live.run("inbound", csv([(3, "A", 1)]))
    request = live.run("l")
    assert request["holds"][0]["examples"] == [
        'centre "A" gets amount "8.00" (from doc "9"), then "1.00" (from doc "3")'
    ]
    assert (live.result("remedy", request["request"], 2)["state"], centres(live)) == ("published", {"A": 8})
    assert "No difference" in live.ok("verify", "l")

    # A key that has gone does not take another's row with it, however high it is.
    live.run("inbound", csv([(3, "A", 2)]))
    live.run("inbound", csv([(9, "A", 0, "D")]))
    assert (live.run("l")["state"], centres(live)) == ("published", {"A": 2})


def test_a_deletion_does_not_remove_another_keys_row(live):
    live.apply(layered({"type": "standard", "key": ["doc"]}))
    live.run("inbound", csv([(9, "A", 8)]))
    live.run("l")
    live.run("inbound", csv([(3, "A", 1), (9, "A", 0, "D")]))
    assert (live.run("l")["state"], centres(live)) == ("published", {"A": 1})


def test_in_an_append_store_a_later_request_brings_later_versions(live):
    live.apply(layered({"type": "append"}))
    live.run("inbound", csv([(1, "A", 5)]))
    live.run("inbound", csv([(1, "A", 7)]))
    assert (live.run("l")["state"], centres(live)) == ("published", {"A": 7})
    live.run("inbound", csv([(1, "A", 1), (2, "A", 2)]))
    assert holds(live.run("l")) == [("MERGE", 2, 1)]
