import pytest

from tests.support import orders


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "copy", "--simulate", "--repeat"], "--repeat cannot be simulated"),
        (["run", "copy", "--simulate", "--no-data"], "--no-data cannot be simulated"),
        (["errors", "copy", "--all", "--set", "id=1", "--reason", "Typo"], "only with --discard"),
    ],
)
def test_a_flag_that_would_be_ignored_is_a_usage_error(live, arguments, words):
    done = live.command(*arguments)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_a_chain_takes_no_flag_of_a_delta_load(live):
    live.apply(orders.flow() | {"chains": {"nightly": {"steps": {"first": "load_orders"}}}})
    assert '--repeat applies to one load, and "nightly" is a chain' in live.refused(
        "run", "nightly", "--repeat"
    )
