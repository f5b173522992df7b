"""A pointer goes on only where that leaves the target whole."""

import pytest

from etlapp.loads.models import LoadRequest
from etlapp.loads.requests.objects import removal
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.reading import _bounds
from etlapp.modeling.activation import activate_draft
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlapp.modeling.objects.history import restore_version
from etlcore.messages import MessageLog
from tests.loads.steps.safeguards.dropped.test_snapshot_keys import holds, rows, sql
from tests.support import layers
from tests.support.layers import csv, sales, summary

pytestmark = pytest.mark.slow

STANDARD = {"type": "standard", "key": ["id"]}
APPEND = {"type": "append", "key": []}
FIELDS = {"id": "int", "seq": "int", "other": "int"}


def delete(kind, name):
    definition = Definition.objects.get(kind=kind, name=name)
    removal.remove(definition, "tester", removal.loss_of(definition).token)
    definition.refresh_from_db()
    return definition


def ids(live, store="sales"):
    return [int(key) for (key,) in live.query(f"SELECT id FROM {store} ORDER BY id")]


@pytest.fixture
def inbox(live):
    (live.folder / "in").mkdir()
    return live.folder / "in"


@pytest.fixture
def from_table(live, tmp_path):
    """Applies a number delta from one of two tables, with changes."""
    for name in ("erp", "copy"):
        sql(
            tmp_path / f"{name}.db",
            "CREATE TABLE a (id INT, seq INT, other INT)",
            "CREATE TABLE b (id INT, seq INT, other INT)",
            "INSERT INTO a VALUES (1, 1000, 1), (2, 2000, 2)",
            "INSERT INTO b VALUES (1, 1000, 1), (2, 2000, 2), (3, 3, 3)",
        )

    def apply(database="erp", load=None, field="seq", **changes):
        source = {"type": "sql", "connection": "db", "table": "a", "key": ["id"], "fields": FIELDS}
        source["delta"] = {"type": "number", "field": field, "lower": 0, "upper": 0}
        live.apply(
            {
                "connections": {"db": f"sqlite:///{tmp_path / database}.db"},
                "sources": {"erp": source | changes},
                "stores": {"sales": STANDARD | {"fields": {"id": "int"}}},
                "transformations": {"t": {"source": "erp", "target": "sales", "rules": {"id": "id"}}},
                "loads": {"inbound": {"transformation": "t", "mode": "delta"} | (load or {})},
            }
        )

    return apply


@pytest.mark.parametrize("is_uploaded", [False, True])
def test_a_file_that_goes_back_to_an_earlier_content_is_read_again(live, inbox, is_uploaded):
    live.apply(layers.flow())
    for day, amount in enumerate((1, 2, 1, 1)):
        folder = f"upload-{day}" if is_uploaded else "in"
        (live.folder / folder).mkdir(exist_ok=True)
        file = live.write(f"{folder}/prices.csv", csv((1, "EU", amount)))
        request = live.run("inbound", file if is_uploaded else None)
        assert (request["records"]["read"], sales(live)) == (int(day < 3), {"1": str(amount)})


def test_rotated_files_are_not_read_again(live, inbox):
    live.apply(layers.flow())
    for amount in (1, 2, 3):
        for old, new in (("b", "c"), ("a", "b")):
            if (inbox / f"{old}.csv").exists():
                (inbox / f"{old}.csv").rename(inbox / f"{new}.csv")
        live.write("in/a.csv", csv((1, "EU", amount)))
        assert live.run("inbound")["records"]["read"] == 1
    assert sales(live) == {"1": "3"}


def test_a_changed_file_into_a_target_that_adds_is_settled_once(live, inbox):
    live.apply(layers.flow(store=APPEND))
    live.write("in/day.csv", rows(1))
    live.run("inbound")
    live.write("in/day.csv", rows(2, 3))
    request = live.run("inbound")
    assert holds(request) == [("DELTA", 3, 1)]
    assert "day.csv had 30 bytes and now has 38" in request["holds"][0]["examples"][0]
    again = MessageLog()
    _bounds(RunContext.of(LoadRequest.objects.get(pk=request["request"])), None, again)
    assert again.kept[0].remedies[2].path == ("loads", "inbound", "repeats")  # Of a second attempt.
    assert live.result("remedy", request["request"], 3)["light"] == "green"
    live.write("in/day.csv", rows(4))
    assert [live.run("inbound")["light"] for _ in range(2)] == ["green", "green"]
    assert ids(live) == [1, 2, 3, 4]


@pytest.mark.parametrize("are_put_back", [True, False])
def test_archived_files_of_deleted_requests_hold_the_delta(live, inbox, are_put_back):
    live.apply(layers.flow())
    numbers = []
    for day in (1, 2, 3):
        live.write(f"in/{day}.csv", rows(day))
        numbers.append(live.run("inbound")["request"])
    for day in (1, 2):
        (inbox / f"{day}.csv").rename(live.folder / f"{day}.csv")
    live.ok("delete", numbers[0], "--yes")
    request = live.run("inbound")
    assert holds(request) == [("POINTER", 2, 2)]
    assert request["holds"][0]["examples"] == [
        f"{inbox}/{day}.csv of request {numbers[day - 1]}" for day in (1, 2)
    ]
    if are_put_back:
        for day in (1, 2):
            (live.folder / f"{day}.csv").rename(inbox / f"{day}.csv")
        live.result("remedy", request["request"], 1)
    else:
        live.decide(request["request"], "green")
    assert live.run("inbound")["light"] == "green"
    assert ids(live) == ([1, 2, 3] if are_put_back else [3])


def test_a_corrected_file_stands_for_one_deleted_delivery(live, inbox):
    live.apply(layers.flow())
    live.write("in/day.csv", rows(1))
    live.ok("delete", live.run("inbound")["request"])
    live.write("in/day.csv", rows(2))
    first = live.run("inbound")
    assert first["light"] == "green"
    live.write("in/day.csv", rows(3))
    live.run("inbound")
    live.ok("delete", first["request"], "--yes")
    assert [hold[:2] for hold in holds(live.run("inbound"))] == [("POINTER", 2)]


def test_a_new_load_starts_anew_and_a_restored_one_goes_on(live):
    flow = layers.flow(second=STANDARD)
    live.apply(flow)
    live.run("inbound", rows(1, 2))
    first = live.run("outbound")["request"]
    old = delete("loads", "outbound")
    with locked_catalog():
        restore_version(old, old.versions.get(), "tester")
    activate_draft(old, "tester")
    assert live.run("outbound")["records"]["read"] == 0
    delete("loads", "outbound")
    live.apply(flow)
    request = live.run("outbound")
    assert (request["pointer_before"], request["records"]["read"]) == (None, 2)
    assert LoadRequest.objects.get(pk=first).load.name == f"outbound__deleted_{old.pk}"


def test_a_pointer_ends_with_the_store_that_it_was_read_from(live):
    flow = layers.flow(second=STANDARD)
    live.apply(flow)
    live.run("inbound", rows(1, 2))
    live.run("outbound")
    old = delete("loads", "outbound")
    for kind, name in (
        ("loads", "inbound"),
        ("transformations", "to_sales"),
        ("transformations", "to_summary"),
    ):
        delete(kind, name)
    delete("stores", "sales")
    del flow["loads"]["outbound"]
    live.apply(flow)
    with locked_catalog():
        restore_version(old, old.versions.get(), "tester")
    activate_draft(old, "tester")
    live.run("inbound", rows(2))
    request = live.run("outbound")
    assert (request["pointer_before"], holds(request)) == (None, [("SNAPSHOT", 6, 1)])


@pytest.mark.parametrize(
    ("change", "shown", "expected"),
    [
        ({"table": "b"}, "is now the table b", [1, 2, 3]),
        ({"table": "", "query": "SELECT * FROM b"}, "from b", [1, 2, 3]),
        ({"database": "copy"}, "copy.db", [1, 2]),
        (
            {
                "fields": FIELDS
                | {"seq": {"type": "int", "column": "other"}, "other": {"type": "int", "column": "id"}}
            },
            "now follows other",
            [1, 2],
        ),
    ],
)
def test_a_source_that_reads_elsewhere_holds_the_delta_and_offers_an_init(
    live, from_table, change, shown, expected
):
    from_table()
    live.run("inbound")
    from_table(**change)
    request = live.run("inbound")
    # The other column's numbers are also below the pointer.
    assert holds(request) == [*([("DELTA", 15, 1)] if "fields" in change else []), ("POINTER", 1, 1)]
    assert shown in request["holds"][-1]["examples"][0]
    done = live.result("remedy", request["request"], 1)
    assert (done["light"], done["pointer_before"], ids(live)) == ("green", None, expected)
    assert live.run("inbound")["light"] == "green"


def test_setting_it_green_keeps_the_pointer_for_good(live, from_table):
    from_table()
    live.run("inbound")
    from_table(database="copy")
    live.decide(live.run("inbound")["request"], "green")
    request = live.run("inbound")
    assert (request["light"], request["pointer_before"]) == ("green", "2000")


def test_another_delta_field_is_refused_and_offers_an_init(live, from_table):
    from_table()
    live.run("inbound")
    from_table(field="other")
    request = live.run("inbound")
    assert request["light"] == "red"
    assert live.result("remedy", request["request"], 1)["pointer_after"] == "2"


def test_a_pointer_outlives_renamed_and_retyped_fields_and_new_columns(live, from_table):
    selection = [{"option": "GE", "low": "1"}]
    from_table(
        table="",
        query="SELECT id, seq FROM a",
        fields={"id": "int", "seq": "int"},
        load={"filter": {"seq": selection}},
    )
    live.run("inbound")
    fields = {"id": "int", "other": "int", "counter": {"type": "dec(19,0)", "column": "seq"}}
    from_table(
        table="",
        query="SELECT *\nFROM  a",
        fields=fields,
        field="counter",
        load={"filter": {"counter": selection}},
    )
    request = live.run("inbound")
    assert (request["light"], request["pointer_before"], request["records"]["read"]) == ("green", "2000", 0)


def test_a_wider_filter_holds_the_delta_and_the_init_brings_the_earlier_rows(live, from_table):
    from_table(load={"filter": {"id": [{"low": "2"}]}})
    live.run("inbound")
    from_table()
    request = live.run("inbound")
    assert request["holds"][0]["examples"] == ["the filter has changed"]
    live.result("remedy", request["request"], 1)
    assert ids(live) == [1, 2]


def test_a_target_that_adds_is_not_offered_an_init_that_would_double_it(live):
    content = layers.flow(outbound={"filter": {"region": [{"low": "EU"}]}})
    content["transformations"]["to_summary"]["source"] = "file"
    live.apply(content)
    (live.folder / "in").mkdir()
    live.write("in/1.csv", csv((1, "EU", 1), (2, "US", 2)))
    live.run("outbound")
    del content["loads"]["outbound"]["filter"]
    live.apply(content)
    request = live.run("outbound")
    assert (holds(request), request["remedies"]) == ([("POINTER", 1, 1)], [])
    live.decide(request["request"], "red")
    live.ok("pointer", "outbound", "--reset", "--yes")
    assert live.run("outbound")["light"] == "green"
    assert summary(live) == {"EU": "1", "US": "2"}


def test_a_delta_after_a_full_run_of_its_load_is_held_where_rows_add_up(live):
    live.apply(layers.flow())
    live.run("outbound")
    live.run("inbound", rows(1))
    live.apply(layers.flow(outbound={"mode": "full"}))
    assert live.run("outbound")["light"] == "green"
    live.apply(layers.flow())
    assert ("POINTER", 1, 1) in holds(live.run("outbound"))


def test_each_target_has_its_own_pointer_and_another_source_holds_the_way_back(live):
    flow = layers.flow(second=STANDARD)
    flow["stores"]["spare"] = flow["stores"]["summary"]

    def run_between(source, target):
        flow["transformations"]["to_summary"] |= {"source": source, "target": target}
        live.apply(flow)
        return live.run("outbound")

    live.apply(flow)
    live.run("inbound", rows(1))
    run_between("sales", "summary")
    live.run("inbound", rows(2))
    aside = run_between("sales", "spare")
    assert aside["records"]["read"] == 2
    assert run_between("sales", "summary")["records"]["read"] == 1
    live.run("inbound", csv((1, "EU", 0, "D")))
    live.run("outbound")
    assert run_between("spare", "summary")["light"] == "green"
    request = run_between("sales", "summary")
    assert request["holds"][0]["examples"] == ["the load has read spare meanwhile"]
    assert holds(live.result("remedy", request["request"], 1)) == [("SNAPSHOT", 6, 1)]
    live.result("remedy", request["request"], 1)
    assert ids(live, "summary") == [2]
    number = aside["request"]
    assert f"same delta load as {number}." not in live.refused("delete", number)


def into_table(database, table):
    flow = layers.flow()
    database.touch()
    del flow["stores"]["summary"]
    flow["transformations"]["to_summary"]["rules"] = layers.RULES
    spec = {"type": "sql", "connection": "db", "table": table, "key": ["id"], "fields": layers.FIELDS}
    return flow | {"connections": {"db": f"sqlite:///{database}"}, "destinations": {"summary": spec}}


def test_a_destination_with_another_table_is_filled_from_the_start(live, tmp_path):
    live.apply(into_table(tmp_path / "out.db", "old"))
    live.run("inbound", rows(1))
    live.run("outbound")
    live.run("inbound", rows(2))
    live.apply(into_table(tmp_path / "out.db", "new"))
    request = live.run("outbound")
    assert holds(request) == [("POINTER", 1, 1)]
    assert live.result("remedy", request["request"], 1)["light"] == "green"
    assert sql(tmp_path / "out.db", "SELECT id FROM new ORDER BY id") == [(1,), (2,)]


def test_a_table_gets_rid_of_what_was_deleted_from_the_source_store(live, tmp_path):
    live.apply(into_table(tmp_path / "out.db", "sales"))
    live.run("inbound", rows(1))
    live.run("outbound")
    wrong = live.run("inbound", csv((1, "EU", 99), (2, "EU", 99)))["request"]
    live.run("outbound")
    live.ok("delete", wrong, "--yes")
    request = live.run("outbound")
    assert holds(request) == [("POINTER", 4, 1)]
    assert live.result("remedy", request["request"], 1)["light"] == live.run("outbound")["light"] == "green"
    assert sql(tmp_path / "out.db", "SELECT id, amount FROM sales") == [(1, "1.00")]
