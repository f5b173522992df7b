import pytest

from etlapp.loads.models import DataPackage
from tests.databases.other import Other
from tests.support import layers, orders
from tests.support.layers import csv, sales, summary

STANDARD = {"type": "standard", "key": ["id"]}
HAS_REGION = 'source_package.region != ""'
ONLY_EU = {"filter": {"region": [{"low": "EU"}]}}


def keeping(condition):
    return {"start_routine": orders.start_routine(f"return source_package[{condition}]")}


def amounts(option, low):
    return {"filter": {"amount": [{"option": option, "low": low}]}}


def delta(live, *rows):
    live.run("inbound", csv(*rows))
    return live.run("outbound")


def started(live, **settings):
    live.apply(layers.flow(**settings))
    assert delta(live, (1, "EU", 10), (2, "US", 20), (3, "EU", 30))["light"] == "green"


def warnings(request):
    return [(message["number"], message["text"]) for message in orders.messages(request, "WATCH")]


@pytest.mark.parametrize("size", [1, 1000])
def test_a_before_image_that_lost_its_after_image_is_named_whatever_the_cut(live, size):
    started(live, to_store=keeping(HAS_REGION), inbound={"package_size": size})
    request = live.run("inbound", csv((1, "EU", -10, "X"), (1, "", 10), (3, "EU", -30, "X"), (3, "EU", 31)))
    assert (request["light"], {number for number, _ in warnings(request)}) == ("yellow", {1})
    assert 'sales keeps the row id "1"' in str(warnings(request))
    assert DataPackage.objects.get(request=request["request"], number=1).light == "yellow"
    assert live.decide(request["request"], "green")["state"] == "published"
    assert sales(live) == {"1": "10", "2": "20", "3": "31"}


ALWAYS = ["Always remove such rows", "Always keep such rows"]


@pytest.mark.parametrize(
    "dropping", [{"outbound": ONLY_EU}, {"onward": keeping('source_package.region == "EU"')}]
)
def test_rows_that_leave_the_filter_of_a_stores_delta_are_removed(live, dropping):
    started(live, second=STANDARD, **dropping)
    assert delta(live, (1, "US", 10), (2, "US", 21), (4, "EU", 40))["light"] == "green"
    assert sales(live, "summary") == {"3": "30", "4": "40"}
    live.run("inbound", csv((5, "EU", 50), (3, "US", 30)))
    request = delta(live, (5, "US", 50), (3, "EU", 31), (4, "US", 40), (1, "EU", 11))
    assert (request["light"], sales(live, "summary")) == ("green", {"1": "11", "3": "31"})
    live.ok("verify", "outbound")
    live.ok("delete", request["request"], "--yes")
    assert sales(live, "summary") == {"3": "30", "4": "40"}


def test_a_removed_row_returns_with_the_repost_of_its_later_record(live):
    narrow = STANDARD | {"fields": layers.FIELDS | {"amount": "dec(4,2)"}}
    started(live, second=narrow, outbound=ONLY_EU | {"dropped_keys": "remove", "on_error": "continue"})
    live.run("inbound", csv((1, "US", 10), (3, "EU", 3000)))
    assert delta(live, (1, "EU", 1200), (3, "US", 30))["light"] == "green"
    live.ok("errors", "outbound", "--where", "amount=1200.00", "--set", "amount=12")
    live.ok("repost", "outbound")
    assert sales(live, "summary") == {"1": "12"}


def test_a_files_deletion_that_a_routine_drops_is_named_with_its_line(live):
    live.apply(
        layers.flow(to_store=keeping(HAS_REGION), inbound={"filter": {"id": [{"option": "LT", "low": "5"}]}})
    )
    flow = layers.flow(to_store=keeping(HAS_REGION))
    flow["loads"] = {"other": {"transformation": "to_sales"}}
    live.apply(flow)
    live.run("other", csv((9, "EU", 9)))
    live.run("inbound", csv((1, "EU", 10), (2, "EU", 20)))
    deletions = [(key, "", "", "D") for key in (9, 3, 1, 2)]
    [message] = orders.messages(live.run("inbound", csv(*deletions, (2, "US", 5))), "WATCH")
    assert (message["number"], message["line"], 'id "1"' in message["text"]) == (2, 4, True)


def test_a_routine_that_filters_by_region_keeps_a_cube_right_and_green(live):
    started(live, onward=keeping('source_package.region == "EU"'), outbound={"package_size": 1})
    request = delta(live, (1, "US", 10), (2, "EU", 21), (3, "", "", "D"))
    assert (request["light"], summary(live)) == ("green", {"EU": "21"})


@pytest.mark.parametrize(
    ("selection", "row", "number", "words"),
    [
        (amounts("GT", "0"), (1, "EU", 11), 3, 'still counts amount 10.00 for region "EU"'),
        (amounts("LT", "25"), (3, "EU", 31), 4, 'wrongly gets amount -30.00 for region "EU"'),
    ],
)
def test_a_before_image_whose_fate_differs_from_its_images_is_named(live, selection, row, number, words):
    started(live, store={"type": "append"}, outbound=selection)
    [(found, text)] = warnings(delta(live, (*row[:2], 1 - row[2], "X"), row))
    assert found == number
    assert f'before image of id "{row[0]}"' in text
    assert words in text


def test_a_package_under_review_is_yellow_for_its_held_back_records(live):
    live.apply(layers.flow(inbound={"on_error": "review", "package_size": 1}))
    number = live.run("inbound", csv((1, "EU", "bad"), (2, "EU", 2), (1, "EU", 1)))["request"]
    assert [package.light for package in DataPackage.objects.filter(request=number)] == [
        "yellow",
        "green",
        "yellow",
    ]


def test_a_deletion_that_an_expert_routine_drops_is_found_by_the_fields_of_the_same_name(live):
    flow = layers.flow()
    kept = f'source_package[{HAS_REGION}].drop(columns="mode")'
    expert = f"def expert_routine(source_package, ctx):\n    return {kept}"
    flow["transformations"]["to_sales"] = {"source": "file", "target": "sales", "expert_routine": expert}
    live.apply(flow)
    [(number, text)] = warnings(live.run("inbound", csv((1, "EU", 10), (2, "", "", "D"), (1, "", "", "D"))))
    assert (number, 'id "1"' in text) == (2, True)


OWN_CODES = orders.start_routine(
    'return source_package.assign(mode=source_package["mode"].replace({"I": "", "U": "", "E": "D"}))'
)


@pytest.mark.parametrize("record", [(1, "US", 10, "U"), (1, "", "", "E"), (1, "US", 10, "Y")])
@pytest.mark.parametrize("kind", ["file", "sql"])
def test_a_dropped_record_with_the_sources_own_mode_is_named(live, kind, record):
    content = layers.flow(inbound=ONLY_EU, to_store={"start_routine": OWN_CODES})
    with Other(f"sqlite:///{live.folder / 'erp.db'}") as erp:
        erp("CREATE TABLE log (id INT, region TEXT, amount TEXT, mode TEXT, number INTEGER PRIMARY KEY)")
        if kind == "sql":
            content["connections"] = {"erp": erp.url}
            content["sources"]["file"] = {
                "type": "sql",
                "connection": "erp",
                "table": "log",
                "record_mode": "mode",
                "fields": layers.FIELDS | {"mode": "char(1)", "number": "int"},
                "delta": {"type": "number", "field": "number", "lower": 0},
            }

        def deliver(*rows):
            erp.insert("log", *((*row, None) for row in rows))
            return live.run("inbound", csv(*rows) if kind == "file" else None)

        live.apply(content)
        deliver((1, "EU", 10, "I"), (2, "EU", 20, "I"), (3, "US", 30, "I"))
        assert deliver((3, "US", 31, "U"), (2, "EU", 21, "U"))["light"] == "green"
        held = deliver(record)
    assert [(hold["id"], hold["number"]) for hold in held["holds"]] == [("WATCH", 1)]
    remedied = live.result("remedy", held["request"], held["remedies"].index(ALWAYS[0]) + 1)
    assert (remedied["light"], sales(live)) == ("green", {"2": "21"})


@pytest.mark.parametrize("is_appended", [False, True])
def test_a_lost_after_image_is_found_also_far_from_its_before_image(live, is_appended):
    appended = {"store": {"type": "append", "key": []}, "second": STANDARD, "outbound": ONLY_EU}
    live.apply(layers.flow(**(appended if is_appended else {"inbound": ONLY_EU})))

    def deliver(*rows):
        return delta(live, *rows) if is_appended else live.run("inbound", csv(*rows))

    deliver((1, "EU", 10), (2, "EU", 20), (3, "EU", 30))
    apart = [(1, "EU", -10, "X"), (2, "EU", -20, "X"), (1, "US", 10), (2, "EU", 21)]
    held = deliver(*apart, (3, "EU", -30, "X"), (3, "US", 30))
    assert [(hold["number"], *hold["examples"]) for hold in held["holds"]] == [(1, 'id "1"', 'id "3"')]
    assert live.result("remedy", held["request"], 1)["light"] == "green"
    assert sales(live, "summary" if is_appended else "sales") == {"2": "21"}
