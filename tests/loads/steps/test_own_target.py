"""A load that looks up its own target builds on all requests ahead of it."""

from tests.support import layers
from tests.support.layers import csv, sales

RUNNING_TOTAL = """
def end_routine(rows, ctx):
    if (rows.amount > 999).any():
        ctx.monitor.warning("That is a lot")
    rows["amount"] += ctx.lookup("sales", "amount", rows.id, default=0)
"""


def test_requests_that_waited_behind_a_held_one_see_what_it_wrote(live):
    live.apply(layers.flow(inbound={"mode": "full"}, to_store={"end_routine": RUNNING_TOTAL}))
    held, _, last = (live.run("inbound", csv((1, "EU", amount))) for amount in (1000, 20, 3))
    live.decide(held["request"], "green")
    live.wait_for(last["request"], lambda request: request["light"] == "green")
    assert sales(live) == {"1": "1023"}
