"""The same data, added to a target a second time."""

from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from etlapp.admin.housekeeping import expiry
from etlapp.loads.models import LoadRequest, ReadContent, Retention
from tests.admin.test_housekeeping import clean_up_after, files_of
from tests.databases.other import Other
from tests.support import layers
from tests.support.users import user_with

ROWS = [(1, "EU", 10), (2, "EU", 20), (3, "US", 30), (4, "US", 40)]
TOTALS = {"EU": "30", "US": "70"}
CUBE = {"type": "cube", "key": ["region"], "fields": {"region": "char(2)", "amount": "dec(15,2)"}}
SUMS = {"region": "region", "amount": {"formula": "amount", "aggregation": "sum"}}


def flow(store=CUBE, fields=layers.FIELDS, **load):
    rules = SUMS if store["type"] == "standard" else {name: name for name in store["fields"]}
    return {
        "sources": {"file": {"type": "file", "fields": fields}},
        "stores": {"summary": store},
        "transformations": {"t": {"source": "file", "target": "summary", "rules": rules}},
        "loads": {"l": {"transformation": "t"} | load},
    }


def totals(loadlight):
    return dict(loadlight.query("SELECT region, sum(amount)::INT FROM summary GROUP BY 1"))


def holds(request):
    return [(hold["id"], hold["number"]) for hold in request["holds"]]


def declined(loadlight, request):
    if request["state"] == "held":
        loadlight.decide(request["request"], "red")
    return holds(request)


def only(region):
    return {"region": [{"low": region}]}


def expire_results():
    assert expiry.expire_packages(Retention(), timezone.now() + timedelta(400))


@pytest.mark.parametrize("kind", ["cube", "standard", "append"])
def test_the_same_file_is_held_until_repeats_are_allowed(live, kind):
    live.apply(flow(CUBE | {"type": kind}))
    first = live.run("l", layers.csv(*ROWS))
    request = live.run("l", layers.csv(*ROWS))
    assert (holds(request), request["holds"][0]["count"], totals(live)) == ([("REPEAT", 1)], 4, TOTALS)
    record = 'id "1", region "EU", amount "10"'
    assert request["holds"][0]["examples"] == [
        f"request {first['request']} read the same records from input-1.csv, such as {record}"
    ]
    assert live.result("remedy", request["request"], 3)["state"] == "published"
    assert live.run("l", layers.csv(*ROWS))["state"] == "published"
    assert totals(live) == {"EU": "90", "US": "210"}


def test_a_file_is_recognised_when_sorted_saved_anew_corrected_or_continued(live):
    live.apply(flow())
    first = live.run("l", layers.csv(*ROWS))
    expire_results()
    for again in (
        layers.csv(*ROWS[::-1]),
        layers.csv(*ROWS).replace(",", ";").replace("\n", "\r\n"),
        layers.csv(*ROWS[:2], (3, "US", 31), (4, "US", 41)),
        layers.csv(*((key, region, f"{amount}.00") for key, region, amount in ROWS)),
        layers.csv(*ROWS[:2]),
        layers.csv(*ROWS, (5, "EU", 1), (6, "EU", 2)),
    ):
        assert declined(live, live.run("l", again)) == [("REPEAT", 1)]
    assert (
        live.run("l", layers.csv(ROWS[0], (5, "EU", 1), (6, "EU", 2), (7, "EU", 3)))["state"] == "published"
    )
    live.ok("delete", first["request"], "--yes")
    assert live.run("l", layers.csv(*ROWS[1:]))["state"] == "published"


def test_a_corrected_file_replaces_the_request_that_loaded_it(live):
    live.apply(flow(on_error="continue"))
    first = live.run("l", live.write("may.csv", layers.csv(ROWS[0], (2, "EU", "bad"))))
    request = live.run("l", live.write("may.csv", layers.csv(*ROWS[:2])))
    assert request["remedies"][0].startswith(f"Delete request {first['request']} ")
    assert (live.result("remedy", request["request"], 1)["state"], totals(live)) == (
        "published",
        {"EU": "30"},
    )
    assert live.query("FROM l__errors") == []
    assert request["remedies"][0].startswith(live.show(request["request"])["decisions"][-1]["reason"])


def from_folder(live, store=CUBE, **load):
    content = flow(store, **load)
    content["sources"]["file"]["path"] = "day*.csv"
    live.apply(content)


def test_a_request_is_not_replaced_by_one_that_lacks_one_of_its_files(live):
    from_folder(live)
    live.write("day1.csv", layers.csv(*ROWS[:3]))
    archived = live.write("day2.csv", layers.csv(ROWS[3]))
    live.run("l")
    archived.unlink()
    assert "has also loaded day2.csv" in live.refused("remedy", live.run("l")["request"], 1)
    assert totals(live) == TOTALS


@pytest.mark.parametrize(("kind", "mode"), [("cube", "delta"), ("append", "delta"), ("cube", "full")])
def test_reposted_corrections_take_effect_again_after_a_file_was_replaced(live, kind, mode):
    from_folder(live, CUBE | {"type": kind}, mode=mode, on_error="continue")
    live.write("day1.csv", layers.csv(*ROWS, (5, "EU", "bad")))
    live.run("l")
    live.ok("errors", "l", "--where", "amount=bad", "--set", "amount=500")
    live.ok("repost", "l")
    live.write("day1.csv", layers.csv((5, "EU", "bad"), (1, "EU", 11), *ROWS[1:]))
    assert live.result("remedy", live.run("l")["request"], 1)["state"] == "published"
    assert (totals(live), live.query("FROM l__errors")) == ({"EU": "531", "US": "70"}, [])


def test_a_corrected_delivery_replaces_only_the_last_one_of_its_name(live):
    from_folder(live, mode="delta")
    live.write("day.csv", layers.csv(*ROWS))
    live.run("l")
    live.write("day.csv", layers.csv((7, "CH", 7), (8, "CH", 8)))
    second = live.decide(live.run("l")["request"], "green")["request"]
    live.write("day.csv", layers.csv((7, "CH", 7), (8, "CH", 9)))
    request = live.run("l")
    assert request["remedies"][0].startswith("This delivery holds only new rows")
    assert live.result("remedy", request["request"], 2)["state"] == "published"
    assert totals(live) == TOTALS | {"CH": "16"}
    assert request["remedies"][1].endswith(f"(Deletes request {second}.)")
    assert "of the same length" in request["holds"][0]["examples"][0]


def test_a_corrected_upload_replaces_its_namesake(live):
    from_folder(live, mode="delta")
    secret = live.ok("token", user_with("otto", "operator").username, "--name", "job").split()[-1]
    client = Client(headers={"Authorization": f"Bearer {secret}"})

    def upload(name, *rows):
        file = SimpleUploadedFile(name, layers.csv(*rows).encode())
        return live.wait_for(
            client.post("/api/v1/requests/upload", {"load": "l", "file": file}).json()["request"]
        )

    assert [upload("jan.csv", *ROWS[:2])["light"], upload("feb.csv", *ROWS[2:])["light"]] == ["green"] * 2
    request = upload("jan.csv", (1, "EU", 11), (2, "EU", 22))
    assert holds(request) == [("DELTA", 3)]
    assert live.result("remedy", request["request"], 1)["state"] == "published"
    live.write("day.csv", layers.csv((9, "CH", 1)))
    assert (live.run("l")["light"], totals(live)) == ("green", {"EU": "33", "US": "70", "CH": "1"})


def test_a_hold_ends_when_the_earlier_request_is_deleted(live):
    live.apply(flow())
    first, second = (live.run("l", layers.csv(*ROWS))["request"] for _ in range(2))
    live.ok("delete", first)
    assert (live.wait_for(second)["state"], totals(live)) == ("published", TOTALS)


def test_a_query_in_place_of_a_table_does_not_add_its_rows_again(live, tmp_path):
    url, content = f"sqlite:///{tmp_path}/erp.db", flow()
    with Other(url) as other:
        other("CREATE TABLE sales AS SELECT 1 AS id, 'EU' AS region, 10 AS amount")
        for place, expected in (
            ({"table": "sales"}, []),
            ({"query": "SELECT * FROM sales"}, [("REPEAT", 2)]),
        ):
            source = {"type": "sql", "connection": "erp", "fields": layers.FIELDS} | place
            live.apply(content | {"connections": {"erp": {"url": url}}, "sources": {"file": source}})
            assert holds(live.run("l")) == expected
            other("UPDATE sales SET amount = 11, region = 'US'")


def test_extracts_with_dates_are_held_for_any_overlap(live):
    def days(numbers):
        return "id,region,amount,day\n" + "".join(f"{day},EU,1,2026-01-{day:02}\n" for day in numbers)

    live.apply(flow(fields=layers.FIELDS | {"day": "date"}))
    live.run("l", days(range(1, 16)))
    assert declined(live, live.run("l", days(range(15, 31)))) == [("REPEAT", 1)]
    assert (live.run("l", days(range(16, 31)))["state"], totals(live)) == ("published", {"EU": "30"})


@pytest.mark.parametrize(("mode", "second"), [("full", ROWS), ("delta", [*ROWS[:3], (4, "US", 41)])])
def test_a_file_and_its_copy_in_one_request_are_held(live, mode, second):
    content = flow(mode=mode)
    content["sources"]["file"]["path"] = "may*.csv"
    live.apply(content)
    live.write("may.csv", layers.csv(*ROWS))
    live.write("may_2.csv", layers.csv(*second))
    request = live.run("l")
    assert request["holds"][0]["examples"][0].endswith("the same records as may.csv")
    assert live.result("remedy", request["request"], 1)["state"] == "published"


def test_a_store_that_is_put_between_a_file_and_its_cube_does_not_add_the_file_again(live):
    content = layers.flow()
    content["transformations"]["to_summary"]["source"] = "file"
    live.apply(content)
    live.run("outbound", layers.csv(*ROWS))
    live.apply(layers.flow())
    live.run("inbound", layers.csv(*ROWS))
    assert (holds(live.run("outbound")), totals(live)) == ([("REPEAT", 2)], TOTALS)


def test_a_file_is_recognised_after_its_source_has_gained_or_lost_a_field(live):
    live.apply(flow())
    live.run("l", layers.csv(*ROWS))
    for fields in (layers.FIELDS | {"mode": "char(1)"}, CUBE["fields"]):
        live.apply(flow(fields=fields))
        assert declined(live, live.run("l", layers.csv(*ROWS))) == [("REPEAT", 1)]


def test_a_request_of_an_earlier_release_is_recognised_too(live):
    live.apply(flow())
    live.run("l", layers.csv(*ROWS))
    ReadContent.objects.all().delete()
    assert declined(live, live.run("l", layers.csv(*ROWS))) == [("REPEAT", 1)]
    assert declined(live, live.run("l", layers.csv(*((key, "EU", 1) for key in range(4))))) == []


def test_empty_files_and_other_parts_of_a_file_stay_green(live):
    live.apply(flow(filter=only("EU")))
    for text in (layers.csv(), layers.csv(), layers.csv(*ROWS)):
        assert live.run("l", text)["state"] == "published"
    live.apply(flow(filter=only("US")))
    assert (live.run("l", layers.csv(*ROWS))["state"], totals(live)) == ("published", TOTALS)
    live.apply(flow())
    assert holds(live.run("l", layers.csv(*ROWS))) == [("REPEAT", 1)]


def test_a_full_load_after_a_delta_from_that_store_is_held_and_verify_sees_it(live):
    content = layers.flow()
    content["loads"]["again"] = {"transformation": "to_summary"}
    live.apply(content)
    live.run("inbound", layers.csv((1, "EU", 70)))
    live.run("outbound")
    live.run("inbound", layers.csv((1, "US", 70)))  # Another key does not make it another record.
    request = live.run("again")
    assert (holds(request), totals(live)) == ([("REPEAT", 2)], {"EU": "70"})
    live.decide(request["request"], "green")
    live.run("outbound")
    for load in ("outbound", "again"):
        found = live.command("verify", load)
        assert found.returncode == 1
        assert "140.00 in the target, 70.00 recomputed" in found.stdout


@pytest.mark.parametrize("is_expired", [False, True])
def test_loads_with_other_filters_keys_or_fields_stay_green(live, is_expired):
    content = layers.flow(outbound={"filter": only("EU")})
    content["stores"]["summary"]["fields"]["count"] = "int"
    del content["transformations"]["to_summary"]["rules"]["amount"]
    content["transformations"]["to_summary"]["rules"] = {"region": "region", "amount": "amount"}
    others = {"keys": {"region": "'ZZ'", "amount": "amount"}, "fields": {"region": "region", "count": "1"}}
    others["same_keys"] = {"region": "TOUPPER(region)", "amount": "amount"}
    for name, rules in others.items():
        content["transformations"][f"to_{name}"] = {"source": "sales", "target": "summary", "rules": rules}
        content["loads"][name] = {"transformation": f"to_{name}", "mode": "delta"}
    content["loads"]["us"] = {"transformation": "to_summary", "filter": only("US")}
    live.apply(content)
    live.run("inbound", layers.csv(*ROWS))
    for load in ("outbound", "us", "keys", "fields"):
        assert live.run(load)["state"] == "published"
        if is_expired:
            expire_results()
    assert totals(live) == TOTALS | {"ZZ": "100"}
    assert "No difference" in live.ok("verify", "outbound")
    assert declined(live, live.run("us")) == declined(live, live.run("same_keys")) == [("REPEAT", 2)]


def into_a_table(url, **destination):
    content = layers.flow()
    del content["stores"]["summary"]
    table = {"type": "sql", "connection": "mart", "table": "summary", "fields": CUBE["fields"]}
    return content | {"connections": {"mart": {"url": url}}, "destinations": {"summary": table | destination}}


def test_rows_of_a_deleted_request_are_not_sent_again_unless_they_were_removed(live, database_url):
    live.apply(into_a_table(database_url, request_column="request"))
    for row in ROWS[:2]:
        live.run("inbound", layers.csv(row))
        sent = live.run("outbound")["request"]
    live.ok("delete", sent, "--yes")
    assert declined(live, live.run("outbound")) == [("REPEAT", 3)]
    with Other(database_url) as other:
        other(f"DELETE FROM summary WHERE request = {sent}")
        assert live.run("outbound")["state"] == "published"
        assert other("SELECT sum(amount) FROM summary") == [(30,)]


def test_a_full_load_into_a_table_is_held_unless_the_table_was_emptied(live, tmp_path):
    url = f"sqlite:///{tmp_path}/mart.db"
    content = into_a_table(url)
    content["loads"]["outbound"]["mode"] = "full"
    live.apply(content)
    live.run("inbound", layers.csv(*ROWS))
    live.run("outbound")
    assert declined(live, live.run("outbound")) == [("REPEAT", 2)]
    with Other(url) as other:
        other("DELETE FROM summary")
    assert live.run("outbound")["state"] == "published"
    assert LoadRequest.objects.filter(state="published").count() == 3


@pytest.mark.parametrize(("database", "table"), [("erp", "copy"), ("new", "sales")])
def test_a_source_that_has_moved_to_a_copy_does_not_add_its_rows_again(live, tmp_path, database, table):
    for name, its_table in (("erp", "sales"), (database, table)):
        with Other(url := f"sqlite:///{tmp_path}/{name}.db") as other:
            other(f"CREATE TABLE {its_table} AS SELECT 1 AS id, 'EU' AS region, 10 AS amount")
        source = {"type": "sql", "connection": "erp", "table": its_table, "fields": layers.FIELDS}
        live.apply(flow() | {"connections": {"erp": {"url": url}}, "sources": {"file": source}})
        request = live.run("l")
    assert (holds(request), totals(live)) == ([("REPEAT", 2)], {"EU": "10"})
    assert "from the table sales in" in request["holds"][0]["examples"][0]
    live.ok("delete", request["request"] - 1)
    assert (live.wait_for(request["request"])["state"], totals(live)) == ("published", {"EU": "10"})


def test_what_was_loaded_while_repeats_were_allowed_is_recognised_later(live):
    live.apply(flow(repeats="allow"))
    live.run("l", layers.csv(*ROWS))
    expire_results()
    live.apply(flow())
    assert holds(live.run("l", layers.csv(*ROWS[1:]))) == [("REPEAT", 1)]


def test_any_hold_that_rests_on_a_deleted_request_ends_with_it(live):
    live.apply(
        flow({"type": "standard", "key": ["id"], "fields": layers.FIELDS})
        | {
            "transformations": {"t": {"source": "file", "target": "summary", "rules": layers.RULES}},
            "loads": {"l": {"transformation": "t", "mode": "snapshot"}},
        }
    )
    wrong, held = live.run("l", layers.csv(*ROWS)), live.run("l", layers.csv((9, "EU", 1)))
    assert holds(held) == [("SNAPSHOT", 2)]
    live.ok("delete", wrong["request"])
    assert (live.wait_for(held["request"])["state"], totals(live)) == ("published", {"EU": "1"})


def test_an_init_replaces_the_full_load_that_brought_the_history(live):
    content = layers.flow()
    content["loads"]["history"] = {"transformation": "to_summary"}
    live.apply(content)
    live.run("inbound", layers.csv((1, "EU", 10), (2, "US", 20)))
    live.run("history")
    live.run("inbound", layers.csv((1, "EU", 15), (3, "US", 5)))
    request = live.run("outbound")
    assert holds(request) == [("REPEAT", 2)]
    assert live.result("remedy", request["request"], 1)["state"] == "published"
    live.run("inbound", layers.csv((3, "US", 6)))
    assert (live.run("outbound")["light"], totals(live)) == ("green", {"EU": "15", "US": "26"})


def test_a_delta_replaces_what_a_corrected_file_brought_if_the_later_files_are_there(live):
    from_folder(live, CUBE | {"type": "append"}, mode="delta")
    for day, row in enumerate(ROWS[:3], 1):
        last = live.write(f"day{day}.csv", layers.csv(row))
        live.run("l")
    live.write("day2.csv", layers.csv((2, "EU", 25)))
    archived = last.rename(live.folder / "archived")
    request = live.run("l")
    assert holds(request) == [("DELTA", 3)]
    assert "Give the number of one:\n  1. The file was corrected" in live.refused(
        "remedy", request["request"]
    )
    assert f"day3.csv of request {request['request'] - 1} is gone" in live.refused(
        "remedy", request["request"], 1
    )
    assert totals(live) == {"EU": "30", "US": "30"}
    archived.rename(last)
    assert live.result("remedy", request["request"], 1)["state"] == "published"
    assert (live.run("l")["records"]["read"], totals(live)) == (0, {"EU": "35", "US": "30"})


def test_a_dated_file_whose_amounts_were_all_corrected_is_held(live):
    def day(date, factor):
        return "id,region,amount,day\n" + "".join(f"{key},EU,{key * factor},{date}\n" for key in (1, 2, 3))

    live.apply(flow(fields=layers.FIELDS | {"day": "date"}))
    live.run("l", day("2026-12-01", 100))
    assert live.run("l", day("2026-12-02", 10))["light"] == "green"
    request = live.run("l", day("2026-12-01", 1))
    assert holds(request) == [("REPEAT", 1)]
    live.result("remedy", request["request"], 1)
    assert totals(live) == {"EU": "66"}


def dated(keys):
    return "id,region,amount,day\n" + "".join(f"{key},EU,1,2026-12-01\n" for key in keys)


@pytest.mark.parametrize("together", [False, True])
def test_two_records_that_overlap_at_the_seam_of_long_files_are_counted(live, together):
    content = flow(fields=layers.FIELDS | {"day": "date"})
    content["sources"]["file"]["path"] = "day*.csv"
    live.apply(content)
    first = live.write("day1.csv", dated(range(20_000)))
    if not together:
        live.run("l")
        first.unlink()
    live.write("day2.csv", dated(range(19_998, 40_000)))
    request = live.run("l")
    assert [(hold["id"], hold["count"]) for hold in request["holds"]] == [("REPEAT", 2)]
    assert not any(label.startswith("Delete") for label in request["remedies"])


def test_a_record_that_was_reposted_and_is_then_sent_again_is_held(live):
    live.apply(flow(on_error="continue"))
    live.run("l", layers.csv(ROWS[0], (2, "EU", "bad")))
    live.ok("errors", "l", "--where", "amount=bad", "--set", "amount=20")
    live.result("repost", "l")
    others = [(key, "US", 1) for key in range(3, 13)]
    assert declined(live, live.run("l", layers.csv((2, "EU", "20.00"), *others))) == [("REPEAT", 1)]
    continued = live.run("l", live.write("input-1.csv", layers.csv(*ROWS)))
    assert live.result("remedy", continued["request"], 1)["state"] == "published"
    assert totals(live) == TOTALS


@pytest.mark.parametrize("key", [[], ["id"]])
def test_a_query_whose_amounts_have_all_changed_is_not_added_again(live, tmp_path, key):
    lite = Other(f"sqlite:///{tmp_path / 'other.db'}")
    lite("CREATE TABLE t (id INTEGER, region TEXT, amount INTEGER)")
    lite.insert("t", *ROWS)
    source = {"type": "sql", "connection": "db", "query": "SELECT * FROM t", "fields": layers.FIELDS}
    live.apply(flow() | {"connections": {"db": lite.url}, "sources": {"file": source | {"key": key}}})
    live.run("l")
    lite("UPDATE t SET amount = amount + 1")
    if key:
        lite.insert("t", (5, "UK", 1))
    assert holds(live.run("l")) == [("REPEAT", 1)]


def test_a_request_is_offered_for_replacing_only_if_most_of_it_comes_again_and_the_loss_is_stated(
    live, tmp_path
):
    lite = Other(f"sqlite:///{tmp_path / 'other.db'}")
    lite("CREATE TABLE t (id INTEGER, region TEXT, amount INTEGER)")
    source = {"type": "sql", "connection": "db", "query": "SELECT * FROM t", "fields": layers.FIELDS}
    live.apply(flow() | {"connections": {"db": lite.url}, "sources": {"file": source | {"key": ["id"]}}})

    def replacing(keys, amount):
        lite("DELETE FROM t")
        lite.insert("t", *((key, "EU", amount) for key in keys))
        request = live.run("l")
        return declined(live, request), [each for each in request["remedies"] if each.startswith("Delete")]

    replacing([1, 2, 3, 4], 1)
    assert replacing([4, 5, 6], 2) == ([("REPEAT", 1)], [])
    assert "which lacks 1 of those 4" in replacing([2, 3, 4], 2)[1][0]


def test_a_key_of_any_earlier_delivery_is_not_added_again_also_after_housekeeping(live, tmp_path):
    def run(*rows):
        lite("DELETE FROM t")
        lite.insert("t", *rows)
        return live.run("l")

    lite = Other(f"sqlite:///{tmp_path / 'other.db'}")
    lite("CREATE TABLE t (id INTEGER, region TEXT, amount INTEGER)")
    source = {"type": "sql", "connection": "db", "query": "SELECT * FROM t", "fields": layers.FIELDS}
    live.apply(flow() | {"connections": {"db": lite.url}, "sources": {"file": source | {"key": ["id"]}}})
    first = run(*ROWS)["request"]
    assert run((5, "EU", 10))["state"] == "published"
    clean_up_after(live, 400)
    new = [(key, "EU", 10) for key in range(6, 12)]
    request = run((2, "EU", 21), *new)
    examples = [f"request {first} read records with the same keys"]
    assert [(hold["count"], hold["examples"]) for hold in request["holds"]] == [(1, examples)]
    live.decide(request["request"], "red")
    assert run(*new)["state"] == "published"


def postings(month, keys):
    return "".join(f"{key},EU,1,2026-{month:02}-{key % 28 + 1:02}\n" for key in keys)


def test_a_few_records_of_any_earlier_delivery_are_counted_also_after_housekeeping(live):
    def run(*lines):
        return live.run("l", "id,region,amount,day\n" + "".join(lines))

    live.apply(flow(fields=layers.FIELDS | {"day": "date"}))
    january = run(postings(1, range(20_000)))["request"]
    run(postings(2, range(100)))
    clean_up_after(live, 400)
    request = run(postings(3, range(100)), postings(1, [7, 8, 19_000]))
    assert [(hold["id"], hold["count"]) for hold in request["holds"]] == [("REPEAT", 3)]
    live.decide(request["request"], "red")
    assert run(postings(3, range(100)), postings(1, [20_001]))["state"] == "published"
    live.ok("delete", january, "--yes")
    clean_up_after(live, 400)
    assert "hashes" not in files_of(january)


def test_a_small_part_of_a_long_file_without_dates_is_recognised(live):
    def run(keys):
        return declined(live, live.run("l", layers.csv(*((key, "EU", 1) for key in keys))))

    live.apply(flow())
    run(range(20_000))
    assert run([5, 6, 7]) == [("REPEAT", 1)]
    assert run([5, 6, *range(30_000, 30_010)]) == []


def test_contents_that_were_kept_without_their_hashes_are_compared_by_their_sample(live):
    live.apply(flow())
    live.run("l", layers.csv(*ROWS))
    ReadContent.objects.update(hash_files=[])
    assert holds(live.run("l", layers.csv(*ROWS[1:]))) == [("REPEAT", 1)]
