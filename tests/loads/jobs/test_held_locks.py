from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import transaction

from etlapp.loads.locking import exclusive, needs_exclusive
from etlapp.loads.requests import states
from etlapp.modeling.drafts import rewrite_replaced_drafts
from etlapp.modeling.locking import locked_catalog

pytestmark = pytest.mark.usefixtures("live")


def test_a_transaction_or_the_other_lock_is_not_the_lock():
    with locked_catalog(), pytest.raises(AssertionError, match=r"states\.delete .*exclusive"):
        states.delete([])
    with exclusive(), pytest.raises(AssertionError, match="locked_catalog"):
        rewrite_replaced_drafts(lambda spec: spec)
    with exclusive(), locked_catalog():
        states.delete([])
        rewrite_replaced_drafts(lambda spec: spec)


def test_the_lock_is_held_until_the_outermost_block_ends_and_by_its_own_thread_only():
    answers = []

    def ask():
        try:
            answers.append(needs_exclusive(lambda: "held")())
        except AssertionError:
            answers.append("free")

    with exclusive():
        with suppress(KeyError), exclusive():
            raise KeyError
        ask()
        with ThreadPoolExecutor() as threads:
            threads.submit(ask)
        transaction.on_commit(ask)
    ask()
    assert answers == ["held", "free", "free", "free"]
