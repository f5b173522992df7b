"""Routines that relate records, in a request of several packages."""

import pytest

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.groups import package_cuts
from etlapp.modeling.catalog import active_flow
from etlcore.checks.review.relating import related_by
from etlcore.definitions.flow import Flow
from etlcore.messages import MessageLog
from tests.support import ledger, orders

FIELDS = {"doc": "char(4)", "centre": "char(4)", "amount": "dec(15,2)"}
TOTALS = {name: FIELDS[name] for name in ("centre", "amount")}
POSTINGS = "doc,centre,amount\n1,A,10\n2,A,20\n1,A,10\n"
FIRST_OF_A_DOC = (
    "SELECT * FROM source_package QUALIFY row_number() OVER (PARTITION BY doc ORDER BY RECORD) = 1"
)
BY_DOC, AS_ONE = "Keep the records of one doc in one package", "Read up to 1,000,000 records as one package"


def python(body):
    return orders.start_routine(body)


def flow(routine):
    rules = {name: name for name in TOTALS}
    return {
        "sources": {"file": {"type": "file", "fields": FIELDS}},
        "stores": {"totals": {"type": "cube", "key": ["centre"], "fields": TOTALS}},
        "transformations": {
            "t": {"source": "file", "target": "totals", "rules": rules, "start_routine": routine}
        },
        "loads": {"l": {"transformation": "t", "package_size": 2}},
    }


def total(live):
    return live.query("SELECT sum(amount)::INT FROM totals")[0][0]


@pytest.mark.parametrize(
    ("routine", "remedies", "expected"),
    [
        ({"sql": FIRST_OF_A_DOC}, [BY_DOC, AS_ONE], "30"),
        (python("return source_package.sort_values('amount').tail(1)"), [AS_ONE], "20"),
    ],
    ids=["duplicates", "the largest"],
)
def test_a_result_that_depends_on_the_cut_is_held_until_that_is_settled(live, routine, remedies, expected):
    live.apply(flow(routine))
    request = live.run("l", POSTINGS)
    assert ([(hold["id"], hold["number"]) for hold in request["holds"]], request["remedies"]) == (
        [("WATCH", 10)],
        remedies,
    )
    assert (live.result("remedy", request["request"], 1)["state"], total(live)) == ("published", expected)


def test_a_destination_is_compared_like_a_store(live):
    content = flow(python("return source_package.drop_duplicates('doc')"))
    content["destinations"] = {"totals": {"type": "file", "path": "out.csv", "fields": TOTALS}}
    live.apply(content | {"stores": {}})
    request = live.run("l", POSTINGS)
    assert request["holds"][0]["examples"] == ['centre "A" gets amount "20.00" in place of "10.00"']
    assert live.result("remedy", request["request"], 1)["records"]["written"] == 2


@pytest.mark.parametrize(
    "body",
    [
        "return source_package.drop_duplicates(['doc', 'amount', 'RECORD'])",
        "return source_package.groupby('centre').agg({'doc': 'min', 'amount': 'sum', 'RECORD': 'min'})",
        "import random; return source_package.assign(amount=random.sample(range(10**9), 1)[0])",
    ],
    ids=["nothing to drop", "totals that add up", "chance"],
)
def test_a_result_that_the_cut_does_not_change_is_green(live, body):
    live.apply(flow(python(body)))
    assert live.run("l", POSTINGS)["state"] == "published"


@pytest.mark.parametrize(
    ("routine", "keys"),
    [
        (python("return source_package[source_package.centre.isin(['A'])]"), []),
        ({"sql": "SELECT * FROM source_package WHERE amount > 0"}, []),
        ({"sql": "SELECT DISTINCT ON (centre, doc) * FROM source_package"}, [("doc", "centre"), ()]),
        ({"sql": "SELECT * FROM source_package WHERE centre <> 'over' -- group by doc"}, []),
        ({"sql": "FROM source_package QUALIFY rank() OVER (PARTITION BY abs(1), doc) = 1"}, [("doc",), ()]),
        ({"sql": "WITH p AS (FROM source_package) FROM p SEMI JOIN p q USING (doc)"}, [("doc",), ()]),
        (python("return source_package[~source_package.duplicated(subset=['doc'])]"), [("doc",), ()]),
        (
            python("seen = set(); return source_package[[d in seen for d in source_package.doc]]"),
            [("doc",), ()],
        ),
    ],
)
def test_the_fields_that_relate_records_are_read_from_the_routine(routine, keys):
    assert related_by(Flow.model_validate(flow(routine)), "l") == keys


def test_the_ledger_job_needs_no_trial(live):
    live.apply(ledger.FLOW)
    assert related_by(active_flow(), "load_ledger") == []


SEEN = """
def start_routine(source_package, ctx):
    seen, is_kept = {}, []
    for doc in source_package.doc:
        is_kept.append(doc not in seen)
        seen[doc] = True
    return source_package[is_kept].dropna(subset="amount")
"""
FIRST_IN_A_CENTRE = python(
    "return source_package[source_package.groupby('centre').doc.transform(lambda d: d != d.shift()) == True]"
)


def postings(docs):
    return "doc,centre,amount\n" + "".join(f"{doc},A,{n}\n" for n, doc in enumerate(docs, 1))


def sized(routine, size, mode="full"):
    content = flow(routine)
    content["loads"]["l"] |= {"package_size": size, "mode": mode}
    content["sources"]["file"]["fields"] = FIELDS | {"doc": "char(5)"}
    return content


def numbers(request):
    assert request["light"] != "red"
    return [hold["number"] for hold in request["holds"]]


@pytest.mark.parametrize("routine", [SEEN, FIRST_IN_A_CENTRE], ids=["by hand", "in a large group"])
def test_one_duplicate_outside_the_sample_is_found(live, routine):
    live.apply(sized(routine, 600))
    request = live.run("l", postings([*range(600), *range(599, 1100)]))
    assert numbers(request) == [10]
    assert (live.result("remedy", request["request"], 1)["state"], total(live)) == (
        "published",
        str(sum(range(1102)) - 601),
    )


@pytest.mark.parametrize(("last", "is_found"), [(43, True), (99, False)])
def test_a_large_request_is_tried_group_by_group_in_all_its_packages(live, monkeypatch, last, is_found):
    live.apply(sized(SEEN, 10))
    request = LoadRequest.objects.get(pk=live.run("l", postings([*range(50), last]))["request"])
    for name, value in {"MOST_PACKAGES": 2, "MOST_RECORDS": 4, "MOST_TOGETHER": 5}.items():
        monkeypatch.setattr(package_cuts, name, value)
    package_cuts.check_package_cuts(RunContext.of(request), log := MessageLog())
    assert log.has("W") == is_found


def test_a_field_of_chance_does_not_hide_a_duplicate(live):
    fields = FIELDS | {"luck": "int"}
    lucky = {"routine": "import random\ndef rule(source_fields, ctx):\n    return random.randrange(10**9)"}
    content = sized(SEEN, 600)
    content["stores"]["totals"] = {"type": "standard", "key": ["doc"], "fields": fields}
    content["transformations"]["t"]["rules"] = {name: name for name in FIELDS} | {"luck": lucky}
    content["loads"]["l"]["duplicates"] = "last"
    live.apply(content)
    assert numbers(live.run("l", postings([999, *range(1000, 2100), 999]))) == [10]


@pytest.mark.parametrize(
    ("routine", "earlier"), [(SEEN, 3), (FIRST_IN_A_CENTRE, 20_001)], ids=["by hand", "in a large group"]
)
def test_so_is_one_duplicate_of_an_earlier_delta(live, routine, earlier):
    live.apply(sized(routine, 50_000, "delta"))
    live.run("l", postings(range(earlier)))
    request = live.run("l", postings([earlier - 1, 70_000]))
    assert numbers(request) == [12]
    live.decide(request["request"], "red")
    assert live.run("l", postings([70_001]))["state"] == "published"
