"""Holds the engine against a plain loop over records, for any records and any cut into packages."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlcore.counts import Counts
from etlcore.fields import POSITION
from tests.transform.bench import plan_of, routine, runner_for, stage, table

PLAN = plan_of(
    {"id": "char(1)", "n": "int", "op": "char(1)"},
    {"id": "char(1)", "kind": "char(1)", "n": "dec(2,0)"},
    key=["id", "kind"],
    record_mode="op",
    load={"filter": {"n": [{"sign": "E", "low": "1"}]}},
    start_routine=routine(
        "start_routine",
        "n = rows.n.fillna(0)",
        "ctx.monitor.error('Two', records=rows[n == 2])",
        "return pd.concat([rows[n != 3], rows[n == 4].assign(id='z')]).sort_values('n', kind='stable')",
    ),
    rules={"id": "id"},
    rule_groups={
        "plain": {"kind": "'p'", "n": "IF(n = 5, SKIP_RECORD(), n)"},
        "tenfold": {"kind": "'t'", "n": "n * 10"},
    },
    end_routine=routine("end_routine", "return rows[rows.n.fillna(0) != 60].drop(columns='RECORDMODE')"),
)


def rows_made(key, number, mode):
    """None for a rejected record."""
    if number == "bad":
        return None
    if number == 1 and mode != "D":
        return []
    if number == 2:
        return None
    keys = {3: [], 4: [key, "z"]}.get(number, [key])
    if mode == "D":
        return [(each, kind, None, mode) for each in keys for kind in "pt"]
    if keys and (number >= 10 or mode == "U"):
        return None
    rows = [(each, kind, number * factor, mode) for each in keys for kind, factor in (("p", 1), ("t", 10))]
    return [row for row in rows if row[1:3] not in (("p", 5), ("t", 60))]


@pytest.fixture(scope="module")
def runner():
    with runner_for(PLAN) as runner:
        yield runner


@settings(max_examples=40)
@given(
    records=st.lists(
        st.tuples(
            st.sampled_from("ab"),
            st.sampled_from([*range(8), 10, "bad"]),
            st.sampled_from(["", "", "X", "D", "U"]),
        ),
        min_size=1,
        max_size=14,
    ),
    size=st.sampled_from([1, 3, 14]),
)
def test_rows_and_counts_do_not_depend_on_the_cut(runner, records, size):
    staged = stage(PLAN, records)
    outcomes = [runner.run(staged.slice(start, size), 1) for start in range(0, len(records), size)]
    made = [rows_made(*record) for record in records]

    rows = [row for outcome in outcomes for row in table(outcome, "id", "kind", "n", "RECORDMODE", POSITION)]
    assert rows == [(*row, position) for position, own in enumerate(made, 1) for row in own or ()]
    assert sum((outcome.counts for outcome in outcomes), Counts()) == Counts(
        read=len(records),
        added=sum(len(own) - 1 for own in made if own),
        filtered=made.count([]),
        rejected=made.count(None),
        written=len(rows),
    )
    lines = [message.line for outcome in outcomes for message in outcome.log.rejections.values()]
    assert sorted(lines) == [line for line, own in enumerate(made, 2) if own is None]
