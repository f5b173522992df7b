"""What the definitions alone tell of the stores that a load reads, and of its use of time."""

import pytest

from etlapp.loads.following.unfollowed import reads_unfollowed, unfollowed_stores
from etlcore.checks.reading import stores_read, uses_time
from tests.following.bench import function
from tests.following.shapes import field, sql


@pytest.fixture
def orders(world):
    orders = world({"doc": "char(4)", "day": "date", "who": {"infoobject": "who"}})
    orders.store("headers", {"doc": "char(4)", "name": "text"}, ["doc"])
    fields = {"who": "char(4)", "since": "date", "until": "date", "boss": "text"}
    orders.store("bosses", fields, ["who", "until"], valid_from="since", valid_to="until")
    today = {"formula": "VALUE & TODAY()"}
    orders.objects = {
        "infoobjects": {"who": {"type": "char(4)", "master_data": "bosses"}},
        "conversions": {"dated": {"input": today, "output": today}},
        "libraries": {"shared": {"code": function("name", "return ctx.lookup('headers', 'name', package)")}},
    }
    return orders


@pytest.mark.parametrize(
    ("rules", "stores", "is_timed"),
    [
        ({"result": "LOOKUP(headers.name, doc)"}, {"headers"}, False),
        ({"result": "LOOKUP_AT(bosses.boss, day, who)"}, {"bosses"}, False),
        ({"result": "LOOKUP(bosses.boss, who)"}, {"bosses"}, True),
        ({"result": "who.boss"}, {"bosses"}, True),
        ({"result": "CURRENCY_TRANSLATE(1, doc, 'EUR', day)"}, {"TCURR", "TCURF", "TCURX"}, False),
        ({"result": "DATE_FISCPER(TODAY(), 'K4')"}, {"T009", "T009B"}, True),
        ({"result": "DATED_IN(doc)"}, set(), True),
        (
            field("import shared\nctx.monitor.info('bosses')\nreturn shared.name(record.doc, ctx)"),
            {"headers"},
            False,
        ),
        (field("return ctx.request"), set(), True),
        (field("return ctx.formula('UNIT_CONVERT(1, u, u)', u=record.doc)"), {"T006"}, True),
        (
            sql("SELECT id, name AS result, RECORD FROM source_package JOIN headers USING (doc)"),
            {"headers"},
            False,
        ),
        (sql("SELECT id, current_date::TEXT AS result, RECORD FROM source_package"), set(), True),
    ],
)
def test_what_a_load_reads(orders, rules, stores, is_timed):
    flow = orders.define(**rules).flow
    assert (stores_read(flow, "load"), uses_time(flow, "load")) == (stores, is_timed)


def test_stores_that_are_fed_from_the_target_are_not_followed(orders):
    orders.store("between", orders.target, ["id"])
    steps = {"u": ("target", "between", {"id": "id"}), "v": ("between", "headers", {"doc": "result"})}
    orders.objects["transformations"] = {
        name: {"source": source, "target": target, "rules": rules}
        for name, (source, target, rules) in steps.items()
    }
    orders.objects["loads"] = {name: {"transformation": name} for name in steps}
    flow = orders.define("LOOKUP(headers.name, doc) & who.boss").flow
    assert unfollowed_stores(flow, "load") == {"target", "between", "headers"}
    assert reads_unfollowed(flow, "load") == {"headers"}
