import pytest

from tests.support import orders
from tests.support.orders import DIVISIONS, messages, stored
from tests.support.signs import sign

pytestmark = pytest.mark.usefixtures("real_worker")

ABORTING = orders.start_routine("""
    invalid = source_package[source_package.division != "10"]
    ctx.monitor.error("Error - Invalid Division", id="ZZZ", number=1, records=invalid)
    if len(invalid):
        raise Abort
""")


def checking(method):
    routine = f"""
        def rule(source_fields, ctx):
            if source_fields.division != "10":
                ctx.monitor.{method}("Error - Invalid Division", id="ZZZ", number=1)
            return source_fields.division
    """
    return {"division": {"routine": orders.code(routine)}}


def places(request):
    return [(found["package"], found["record"], found["line"]) for found in messages(request, "ZZZ")]


def test_a_start_routine_that_aborts_terminates_the_request(live):
    live.apply(orders.flow(start_routine=ABORTING))
    request = live.run("load_orders", DIVISIONS)
    assert (request["light"], request["state"]) == ("red", "terminated")
    assert places(request) == [(1, 2, 3), (1, 4, 5)]
    first = messages(request, "ZZZ")[0]
    assert (first["type"], first["number"], first["text"]) == ("E", 1, "Error - Invalid Division")
    assert (request["records"]["rejected"], request["records"]["unprocessed"]) == (2, 2)
    assert stored(live) == []


def test_later_packages_do_not_start_after_an_abort(live):
    started = sign()
    started.mkdir()
    # The others linger, so that no slot comes free for a later package before the first has aborted.
    routine = orders.start_routine(f"""
        import pathlib, time
        pathlib.Path({str(started)!r}, str(ctx.datapakid)).touch()
        if ctx.datapakid == 1:
            raise Abort("No more")
        time.sleep(100)
    """)
    live.apply(orders.flow(start_routine=routine, load={"package_size": 2}))
    request = live.run("load_orders", orders.csv(*((n, 10, 1) for n in range(60))))
    assert request["state"] == "terminated"
    assert (request["records"]["read"], request["records"]["unprocessed"]) == (60, 60)
    assert max(int(path.name) for path in started.iterdir()) < 12


@pytest.mark.parametrize(("size", "expected"), [(50, [(1, 2, 3), (1, 4, 5)]), (1, [(2, 1, 3), (4, 1, 5)])])
def test_a_field_routine_that_sends_errors_turns_the_request_red(live, size, expected):
    live.apply(orders.flow(rules=checking("error"), load={"package_size": size}))
    request = live.run("load_orders", DIVISIONS)
    assert (request["light"], request["state"]) == ("red", "failed")
    assert places(request) == expected
    assert stored(live) == []


@pytest.mark.parametrize(("light", "state", "rows"), [("green", "published", 4), ("red", "declined", 0)])
def test_a_warning_holds_the_request_until_a_person_decides(live, light, state, rows):
    live.apply(orders.flow(rules=checking("warning")))
    request = live.run("load_orders", DIVISIONS)
    assert (request["light"], request["state"]) == ("yellow", "held")
    assert stored(live) == []

    decided = live.decide(request["request"], light)
    assert (decided["light"], decided["state"], decided["technical_light"]) == (light, state, "yellow")
    assert [(made["action"], made["reason"]) for made in decided["decisions"]] == [(light, "Checked")]
    assert len(stored(live)) == rows


def test_a_blank_division_is_reported_too(live):
    live.apply(orders.flow(start_routine=ABORTING))
    assert places(live.run("load_orders", orders.csv((1, 10, 1), (2, "", 2)))) == [(1, 2, 3)]


def test_an_end_routine_sets_plan_or_actual(live):
    flow = orders.flow(
        store={"fields": orders.FIELDS | {"value_type": "numc(3)", "plan_actual": "char(1)"}},
        rules={"value_type": "division"},
        end_routine_fields=["plan_actual"],
        end_routine="""
            def end_routine(result_package, ctx):
                result_package.loc[result_package.value_type == "010", "plan_actual"] = "A"
                result_package.loc[result_package.value_type == "020", "plan_actual"] = "P"
        """,
    )
    live.apply(flow)
    assert live.run("load_orders", DIVISIONS)["light"] == "green"
    rows = live.query("SELECT value_type, plan_actual FROM orders ORDER BY id")
    assert rows == [("010", "A"), ("020", "P"), ("010", "A"), ("030", "")]
