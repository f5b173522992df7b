"""A key that a target holds in another spelling is changed, and gets no second row.

A sheet without formats and merges stands for the way in which such a sheet was once read.
"""

import json
from calendar import month_name

import pytest

from etlapp.loads.models import LoadRequest
from tests.databases.other import Other
from tests.sources.files.books import xlsx

CHANGE = "Change the stored keys and publish"
FIELDS = {"site": "text", "item": "text", "cost": "int"}
MOVES = {name: name for name in FIELDS}


def store(kind="standard", **more):
    return {"type": kind, "key": ["site", "item"], "fields": FIELDS} | more


def code(number, shown="00000"):
    return number, shown


class Costs:
    def __init__(self, live, kept=None, load=(), rules=(), **more):
        self.live, self.names = live, iter(month_name[1:])
        kept = kept or store()
        flow = {
            "sources": {"sheet": {"type": "file", "fields": FIELDS}},
            "destinations" if kept["type"] == "sql" else "stores": {"kept": kept},
            "transformations": {
                "inbound": {"source": "sheet", "target": "kept", "rules": MOVES | dict(rules)}
            },
            "loads": {"inbound": {"transformation": "inbound"} | dict(load)},
        }
        live.apply(flow | {kind: flow.get(kind, {}) | each for kind, each in more.items()})

    def run(self, *rows, merged="", load="inbound"):
        path = xlsx(self.live.folder, [list(FIELDS), *rows], merged)
        return self.live.run(load, path.rename(path.with_stem(next(self.names))))

    def green(self, *rows, **options):
        request = self.run(*rows, **options)
        assert request["light"] == "green", request["holds"]
        return request

    def settle(self, held, remedy=1):
        assert (len(held["holds"]), held["remedies"][0]) == (1, CHANGE), held["holds"]
        assert self.live.result("remedy", held["request"], remedy)["light"] == "green"
        return json.dumps(held["holds"])

    def rows(self, name="kept"):
        return [" ".join(row) for row in self.live.query(f"SELECT site, item, cost FROM {name} ORDER BY ALL")]


def test_all_stored_codes_take_their_format_and_a_snapshot_still_knows_them(live):
    costs = Costs(live, load={"mode": "snapshot"})
    costs.green([42, "a", 1], [43, "a", 2], [44, "a", 3])
    held = costs.run([code(42, '"CC"00-00'), "a", 5], [code(43, '"CC"00-00'), "a", 6])
    assert "CC00-42" in costs.settle(held)
    assert costs.rows() == ["CC00-42 a 5", "CC00-43 a 6"]
    live.ok("delete", held["request"], "--yes")
    assert costs.rows() == ["42 a 1", "43 a 2", "44 a 3"]


def test_a_cube_behind_an_append_store_does_not_split_a_site(live):
    later = {
        "stores": {"cube": store("cube")},
        "transformations": {"cube": {"source": "kept", "target": "cube", "rules": MOVES}},
        "loads": {"cube": {"transformation": "cube", "mode": "delta"}},
    }
    costs = Costs(live, {"type": "append", "fields": FIELDS}, **later)
    costs.green([42, "jan", 1], [43, "jan", 2]), live.run("cube")
    live.decide(costs.run([code(42), "feb", 4])["request"], "green")
    costs.settle(live.run("cube"))
    assert costs.rows("cube") == ["00042 feb 4", "00042 jan 1", "00043 jan 2"]


def test_a_computed_key_changes_as_it_arrives_and_asks_once(live):
    costs = Costs(live, rules={"site": "site & '/1'"})
    costs.green([42, "a", 1], [43, "a", 2])
    costs.settle(costs.run([code(42, "000-000"), "a", 5]))
    costs.green([code(43, "000-000"), "a", 6])
    assert costs.rows() == ["000-042/1 a 5", "000-043/1 a 6"]


def test_two_spellings_that_one_file_has_are_two_keys(live):
    costs = Costs(live)
    costs.green([42, "a", 1])
    costs.green([42, "a", 2], [code(42), "a", 3])
    costs.green([code(42), "a", 4]), costs.green([42, "a", 5])
    assert costs.rows() == ["00042 a 4", "42 a 5"]


UNMERGED = ([7, "a", 1], ["", "b", 2], [8, "c", 3], ["", "b", 4])
MERGED = ([code(7), "a", 1], ["", "b", 2], [code(8), "c", 3], ["", "b", 4])


def test_a_merged_text_replaces_the_empty_key_also_in_a_table(live, database_url):
    table = store("sql", connection="out", table="kept")
    costs = Costs(live, table, {"duplicates": "last"}, connections={"out": {"url": database_url}})
    costs.green(*UNMERGED)
    costs.settle(costs.run(*MERGED, merged="A2:A3 A4:A5"))
    with Other(database_url) as out:
        rows = out("SELECT site, item, cost FROM kept ORDER BY cost")
    assert rows == [("00007", "a", 1), ("00007", "b", 2), ("00008", "c", 3), ("00008", "b", 4)]


def test_a_sum_that_belongs_to_several_merged_keys_stays_and_says_so(live):
    costs = Costs(live, store("cube"))
    costs.green(*UNMERGED)
    held = costs.run([7, "a", 10], ["", "b", 20], [8, "c", 30], ["", "b", 40], merged="A2:A3 A4:A5")
    assert "stay where they are" in costs.settle(held)
    assert costs.rows() == [" b 6", "7 a 11", "7 b 20", "8 b 40", "8 c 33"]


@pytest.mark.parametrize("are_different", [False, True])
def test_zeros_that_a_spreadsheet_has_dropped_hold_the_request(live, are_different):
    costs = Costs(live)
    live.run("inbound", "site,item,cost\n0042,a,1\n0043,a,2\n")
    assert "leading zeros" in costs.settle(live.run("inbound", "site,item,cost\n42,a,3\n"), 1 + are_different)
    if are_different:
        assert live.run("inbound", "site,item,cost\n43,a,4\n")["light"] == "green"
        assert costs.rows() == ["0042 a 1", "0043 a 2", "42 a 3", "43 a 4"]
    else:
        costs.settle(live.run("inbound", "site,item,cost\n0042,a,5\n"))
        assert costs.rows() == ["0042 a 5", "0043 a 2"]


@pytest.mark.parametrize("suffix", ["", "/1"])
def test_a_key_that_was_stored_with_its_guard_loses_it(live, suffix):
    costs = Costs(live, rules={"site": f"site & '{suffix}'"} if suffix else {})
    live.run("inbound", live.write("a.jsonl", json.dumps({"site": '="0001"', "item": "a", "cost": 1})))
    costs.settle(live.run("inbound", 'site,item,cost\n="0001",a,2\n'))
    assert costs.rows() == [f"0001{suffix} a 2"]


def test_a_code_that_no_longer_finds_its_master_data_is_held(live):
    rules = MOVES | {"cost": "LOOKUP(kept.cost, site, item)"}
    later = {
        "stores": {"found": store()},
        "transformations": {"found": {"source": "sheet", "target": "found", "rules": rules}},
        "loads": {"found": {"transformation": "found"}},
    }
    costs = Costs(live, **later)
    costs.green([42, "a", 1])
    costs.green([code(99), "a", 0], load="found")
    assert "SPELLING" in json.dumps(costs.run([code(42), "a", 0], load="found")["holds"])


def test_keys_that_gain_leading_zeros_or_lose_some_get_no_second_rows(live):
    costs = Costs(live)
    live.run("inbound", "site,item,cost\n4000,a,1\n0815,a,2\nX1,a,3\n")
    costs.settle(live.run("inbound", "site,item,cost\n0000004000,b,4\n"))
    assert costs.rows() == ["0000000815 a 2", "0000004000 a 1", "0000004000 b 4", "X1 a 3"]
    live.run("inbound", "site,item,cost\n000815,a,5\n")
    assert costs.rows() == ["0000004000 a 1", "0000004000 b 4", "000815 a 5", "X1 a 3"]


def test_a_store_with_both_spellings_takes_further_ones(live):
    costs = Costs(live)
    for lines in ("42,a,1\n0042,a,2\n43,a,3\n", "0043,a,4\n"):
        assert live.run("inbound", "site,item,cost\n" + lines)["light"] == "green"
    assert costs.rows() == ["0042 a 2", "0043 a 4", "42 a 1", "43 a 3"]


def test_a_dec_in_the_key_that_has_lost_digits_rejects_its_record(live):
    fields = FIELDS | {"site": "dec(13,0)", "cost": "dec(20,0)"}
    source = {"sheet": {"type": "file", "fields": fields}}
    costs = Costs(live, store(fields=fields), {"on_error": "continue"}, sources=source)
    request = live.run("inbound", "site,item,cost\n4.00638E+12,a,1\n7,a,1.5E+12\n")
    assert (request["records"]["rejected"], costs.rows()) == (1, ["7 a 1500000000000"])


def routine(value):
    return {"routine": f"def rule(source_fields, ctx):\n    return {value}"}


def csv(*lines):
    return "\n".join(["site,item,cost", *lines, ""])


def test_zeros_that_come_and_go_give_a_table_no_second_rows(live):
    url = f"sqlite:///{live.folder}/out.db"
    table = store("sql", connection="out", table="kept")
    costs = Costs(live, table, connections={"out": {"url": url}})
    live.run("inbound", csv("00042,a,1", "00043,a,2"))
    costs.settle(live.run("inbound", csv("42,a,3")))
    costs.settle(live.run("inbound", csv("00042,a,4")))
    with Other(url) as out:
        assert out("SELECT site, cost FROM kept ORDER BY cost") == [("00043", 2), ("00042", 4)]


@pytest.mark.parametrize(
    ("rule", "before", "now"),
    [("'01/' & site", "00042", "42"), (routine("'01/' + source_fields.site"), "42", "00042")],
)
def test_zeros_inside_a_computed_key_give_no_second_rows(live, rule, before, now):
    costs = Costs(live, rules={"site": rule})
    live.run("inbound", csv(f"{before},a,1"))
    costs.settle(live.run("inbound", csv(f"{now},a,3")))
    assert costs.rows() == [f"01/{now} a 3"]


@pytest.mark.parametrize(("before", "now"), [("00042", "42"), ("42", "00042")])
def test_a_code_outside_any_key_is_written_as_before(live, before, now):
    costs = Costs(live, {"type": "append", "fields": FIELDS})
    live.run("inbound", csv(f"{before},jan,1", "51000,jan,2"))
    if before == "42":  # As a request of the first release, after housekeeping.
        LoadRequest.objects.filter(target__name="kept").update(bounds={}, has_files=False)
    held = live.run("inbound", csv(f"{now},feb,3", "51000,feb,4"))
    assert held["remedies"][0].startswith("Write site as before")
    assert live.result("remedy", held["request"], 1)["light"] == "green"
    assert live.run("inbound", csv(f"{before},mar,5"))["light"] == "green"
    assert costs.rows() == [
        f"{before} feb 3",
        f"{before} jan 1",
        f"{before} mar 5",
        "51000 feb 4",
        "51000 jan 2",
    ]


def test_a_key_that_does_not_show_its_code_is_held_until_both_are_kept(live):
    Costs(live, rules={"site": routine("source_fields.site.encode().hex()")})
    live.run("inbound", csv("0042,a,1"))
    held = live.run("inbound", csv("42,a,2"))
    assert held["remedies"] == ["They are different codes: keep both, now and in later runs"]
    assert live.result("remedy", held["request"], 1)["light"] == "green"
    assert live.run("inbound", csv("0042,a,3"))["light"] == "green"


def test_zeros_that_the_rules_drop_or_that_single_references_have_stay_green(live):
    Costs(live, {"type": "append", "fields": FIELDS | {"site": "int"}}, rules={"site": "ALPHA_OUT(site)"})
    live.run("inbound", csv("00042,017,1", "00043,8,2"))
    assert live.run("inbound", csv("42,17,3", "43,8,4"))["light"] == "green"


def test_a_cube_changes_its_keys_a_second_time_and_each_amount_stays_with_its_request(live):
    costs = Costs(live, store("cube"))
    first = live.run("inbound", csv("00042,a,1", "00043,a,2"))
    costs.settle(live.run("inbound", csv("42,a,10", "43,a,-2")))
    costs.settle(live.run("inbound", csv("00042,a,100", "00043,a,200")))
    assert costs.rows() == ["00042 a 111", "00043 a 200"]
    live.ok("delete", first["request"], "--yes")
    assert costs.rows() == ["00042 a 110", "00043 a 198"]


def test_codes_are_compared_as_the_target_holds_them_whatever_the_source_and_the_rule_were(live):
    kept, numbers = {"type": "append", "fields": FIELDS}, FIELDS | {"site": "numc(5)"}
    Costs(live, kept, sources={"sheet": {"type": "file", "fields": numbers}})
    live.run("inbound", csv("42,jan,1"))
    for lines in (["42,feb,2", "HQ,feb,3"], ["42.0,mar,4", ",mar,5"]):
        costs = Costs(live, kept)
        assert live.result("remedy", live.run("inbound", csv(*lines))["request"], 1)["light"] == "green"
    assert costs.rows() == [" mar 5", "00042 feb 2", "00042 jan 1", "00042 mar 4", "HQ feb 3"]


def test_a_new_rule_may_respell_the_rows_that_it_writes_again(live):
    kept = store(key=["item"])
    Costs(live, kept)
    live.run("inbound", csv("42,a,1", "43,b,2"))
    costs = Costs(live, kept, rules={"site": "ALPHA_IN(site, 5)"})
    assert live.run("inbound", csv("42,a,1", "43,b,3"))["light"] == "green"
    assert costs.rows() == ["00042 a 1", "00043 b 3"]
    Costs(live, kept)
    assert live.run("inbound", csv("42,c,4"))["holds"][0]["id"] == "SPELLING"


@pytest.mark.parametrize(("gone", "left"), [(1, ["42 a 101", "43 a 202"]), (0, ["42 a 110", "43 a 220"])])
def test_a_cube_and_its_later_layer_agree_after_a_change_of_keys_and_a_deletion(live, gone, left):
    later = {
        "stores": {"cube": store("cube")},
        "transformations": {"cube": {"source": "kept", "target": "cube", "rules": MOVES}},
        "loads": {"cube": {"transformation": "cube", "mode": "delta"}},
    }
    costs = Costs(live, store("cube"), **later)
    live.run("inbound", csv("X,a,5")), live.run("cube")
    requests = [live.run("inbound", csv("00042,a,1", "00043,a,2"))]
    live.run("cube")
    requests.append(live.run("inbound", csv("42,a,10", "43,a,20")))
    costs.settle(requests[1]), live.run("cube")
    live.ok("delete", requests[gone]["request"], "--yes")
    assert live.run("inbound", csv("42,a,100", "43,a,200"))["light"] == "green"
    assert live.run("cube")["light"] == "green"
    assert costs.rows() == costs.rows("cube") == [*left, "X a 5"]
