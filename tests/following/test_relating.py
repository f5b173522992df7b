"""Whether a record's rows depend on other records."""

import pytest

from tests.following.bench import function
from tests.following.shapes import expert, field, sql

ITEMS = {"doc": "int", "part": "int", "amount": "int"}
TEXT = "package['result'] = ({}).astype(str)"
SEEN = "key = record.doc, record.part\nwas_seen = key in seen\nseen.add(key)\nreturn str(was_seen)"

# What they do shows only where two records have the same doc.
BY_DOC = {
    "drop_duplicates": expert("package = package.drop_duplicates('doc').assign(result='')"),
    "COLLECT": expert(
        "package = package.groupby('doc', as_index=False)\n"
        "package = package.agg({'id': 'max', 'RECORD': 'max', 'amount': 'sum'})\n"
        + TEXT.format("package.amount")
    ),
    "share": expert(TEXT.format("package.amount * 100 // package.groupby('doc').amount.transform('sum')")),
    "mark": expert(TEXT.format("package.duplicated(['doc', 'part'], keep=False)")),
    "rejection": expert(
        "ctx.monitor.error('Twice', records=package[package.doc.duplicated()])\npackage['result'] = ''"
    ),
    "seen": field(SEEN, global_part="seen = set()"),
    "GROUP BY": sql(
        "SELECT min(id) AS id, sum(amount)::TEXT AS result, min(RECORD) AS RECORD "
        "FROM source_package GROUP BY doc"
    ),
    "window": sql(
        "SELECT id, (sum(amount) OVER (PARTITION BY doc))::TEXT AS result, RECORD FROM source_package"
    ),
}
ACROSS_ALL = {
    "share of the total": expert(TEXT.format("package.amount * 10**6 // package.amount.sum()")),
    "running number": field("global last\nlast += 1\nreturn str(last)", global_part="last = 0"),
    "counter": field(
        "return str(next(numbers))", global_part="import itertools\nnumbers = itertools.count()"
    ),
    "no RECORD": {"expert_routine": function("expert_routine", "return package[['id']].assign(result='')")},
    "added row": expert("package = pd.concat([package, pd.DataFrame({'id': [0]})]).assign(result='')"),
    "own order": expert(
        "ctx.keep_order()\npackage = package.sort_values('id', ascending=False).assign(result='')"
    ),
    "total beside a clock": expert(
        "import time\npackage['id'] = time.time_ns()\n" + TEXT.format("package.amount + package.amount.sum()")
    ),
    "total, but not in a simulation": expert(
        TEXT.format("package.amount + (0 if ctx.simulation else package.amount.sum())")
    ),
}
ALONE = {
    "filter": expert("package = package[package.amount > 3].assign(result='')"),
    "copies": expert("package = pd.concat([package.assign(result='a'), package.assign(result='b')])"),
    "sorted": expert("package = package.sort_values('amount').reset_index(drop=True).assign(result='')"),
    "clock": expert("import time\npackage['result'] = str(time.time_ns())"),
    "random": field("import random\nreturn str(random.random())"),
    "package number": expert("package['result'] = str(ctx.datapakid)"),
    "counting in globals": field("global last\nlast += 1\nreturn ''", global_part="last = 0"),
}


def items(count):
    """Only two, far apart, have the same doc."""
    return [
        (number, 2 if number == count - 1 else number, 1, number % 7 + 1) for number in range(1, count + 1)
    ]


def slow_but(quick, shapes):
    return [pytest.param(shape, marks=[] if shape in quick else [pytest.mark.slow]) for shape in shapes]


@pytest.mark.parametrize("shape", slow_but(["COLLECT", "share", "seen"], BY_DOC))
def test_one_pair_among_many_records_is_found(world, shape):
    own = world(ITEMS)
    assert own.define(**BY_DOC[shape]).book(items(5000)).relates == "all"
    assert own.define(**BY_DOC[shape], load={"semantic_key": ["doc"]}).book(items(5)).relates == "groups"


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["drop_duplicates", "share"])
def test_a_semantic_key_does_not_cover_groups_by_another_field(world, shape):
    own = world(ITEMS).define(**BY_DOC[shape], load={"semantic_key": ["id"]})
    assert own.book(items(5000)).relates == "all"


def test_one_changed_group_among_many_is_found(world):
    rows = [(number, number // 2, 1, -1 if number == 3000 else 1) for number in range(2, 5000)]
    own = world(ITEMS).define(**expert(TEXT.format("package.doc.isin(package.doc[package.amount < 0])")))
    assert own.book(rows).relates == "all"


@pytest.mark.parametrize(
    "shape", slow_but(["running number", "added row", "filter", "clock"], ACROSS_ALL | ALONE)
)
def test_other_routines(world, shape):
    relates = "" if shape in ALONE else "all"
    own = world(ITEMS).define(**(ACROSS_ALL | ALONE)[shape], load={"semantic_key": ["doc"]})
    assert [own.book(items(count)).relates for count in (3, 1000)] == [relates, relates]


def test_trials_leave_no_trace_and_run_only_for_ties(world):
    body = "print(len(package), ctx.simulation)\nctx.monitor.info('Seen')\npackage['result'] = ''"
    own = world(ITEMS).define(**expert(body))
    plain, tried = (own.book(items(9), ties) for ties in (False, True))
    assert (tried.printed, tried.counts, tried.log.counts) == ("9 False\n", plain.counts, plain.log.counts)
    assert [step.records_in for step in tried.steps] == [9, 9, 9]
    assert own.define(**BY_DOC["share"]).book(items(9), ties=False).relates == ""
