"""The keys that requests keep, against the changes that the database lists."""

import pytest

from etlapp.loads.following.changed_lookups import changed_lookups
from etlapp.loads.following.changes import store_changes
from etlapp.loads.models import DataPackage, LoadRequest, StoreVersion
from etlapp.loads.requests.objects.renaming import rename
from etlapp.modeling.catalog import active_flow, find
from tests.admin.test_housekeeping import clean_up_after

pytestmark = pytest.mark.slow

PRICES = {"code": "char(2)", "price": "int", "stock": "int"}


def apply(live, kind="standard", **load):
    items = {"id": "int", "code": "char(2)"}
    rules = {"id": "id", "price": "LOOKUP(prices.price, code)"}
    live.apply(
        {
            "sources": {
                "price_file": {"type": "file", "fields": PRICES},
                "item_file": {"type": "file", "fields": items},
            },
            "stores": {
                "prices": {"type": kind, "key": ["code"], "fields": PRICES},
                "items": {"type": "standard", "key": ["id"], "fields": {"id": "int", "price": "int"}},
            },
            "transformations": {
                "p": {"source": "price_file", "target": "prices", "rules": {name: name for name in PRICES}},
                "i": {"source": "item_file", "target": "items", "rules": rules},
            },
            "loads": {"load_prices": {"transformation": "p"}, "load_items": {"transformation": "i", **load}},
        }
    )


def prices(live, *lines):
    return live.run("load_prices", "\n".join(["code,price,stock", *lines, ""]))["request"]


def items(live, *lines):
    return live.run("load_items", "\n".join(["id,code", *lines, ""]))["request"]


def changed(*numbers):
    return changed_lookups(LoadRequest.objects.filter(pk__in=numbers), active_flow())


def test_each_request_is_compared_with_the_changes_since_its_own_moment(live, django_assert_num_queries):
    apply(live)
    prices(live, "A,1,0")
    first = items(live, "1,A")
    taken_back = prices(live, "A,1,5", "B,2,0")
    second = items(live, "2,B")
    assert changed(first, second) == []
    flow, now = active_flow(), StoreVersion.present_id()
    with django_assert_num_queries(1):
        assert store_changes(flow, ["prices"], now - 1, now) == {}

    live.ok("delete", taken_back)
    assert (changed(first), changed(second)) == ([], ["prices"])


def test_followed_keys_outlast_their_packages_and_a_new_name(live):
    apply(live, lookups="follow")
    prices(live, "A,1,0")
    first = items(live, "1,A", "2,C")
    clean_up_after(live, 400)
    rename(find("stores", "prices"), "tariffs", "someone")
    prices(live, "B,2,0")
    assert changed(first) == []
    prices(live, "C,3,0")
    assert changed(first) == ["tariffs"]


def test_once_keys_or_versions_have_expired_any_change_counts(live):
    apply(live)
    prices(live, "A,1,0")
    first = items(live, "1,A")
    clean_up_after(live, 400)
    assert (DataPackage.objects.get(request=first).lookups, changed(first)) == (None, [])
    taken_back = prices(live, "B,2,0")
    assert changed(first) == ["prices"]

    apply(live, lookups="follow")
    second = items(live, "2,A")
    live.ok("delete", taken_back)
    assert changed(second) == []
    clean_up_after(live, 400)
    assert changed(second) == ["prices"]


@pytest.mark.parametrize("kind", ["standard", "cube", "append"])
def test_an_undone_request_changes_its_own_keys(live, kind):
    apply(live, kind)
    undone = prices(live, "A,1,0")
    prices(live, "B,2,0")
    first, second = items(live, "1,A"), items(live, "2,B")
    live.ok("undo", undone, "--reason", "Wrong file")
    assert (changed(first), changed(second)) == (["prices"], [])
