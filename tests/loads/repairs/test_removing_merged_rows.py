"""A removal from a store whose load has a routine that merges records."""

from tests.support.sales import amounts, flow, load, rebuild, remove

MERGING = """def end_routine(result_package, ctx):
    return result_package.groupby(['id', 'year'], as_index=False).amount.sum()
"""


def test_the_preview_warns_of_the_lost_rebuild_which_goes_only_with_a_merged_row(live):
    live.apply(flow("cube", code={"end_routine": MERGING}, semantic_key=["id"]))
    load(live, "1,2024,10", "1,2024,5")
    assert "cannot be rebuilt" in live.ok("remove", "sales", "--where", "id=1", "--preview")
    remove(live, "id=2")
    rebuild(live)
    assert amounts(live) == {"1": 15}
