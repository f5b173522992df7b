"""Triggers go when no source reads them any more."""

import pytest

from etlapp.loads.requests.objects import removal
from etlapp.loads.requests.pointers import abandoned_triggers
from etlapp.modeling import catalog
from etlcore.errors import LoadlightError
from tests.databases.other import Other
from tests.databases.shop import NUMBER, TRIGGER, flow, orders


def installed(live, other):
    orders(other, (1, 10))
    content = {kind: flow(other.url, TRIGGER)[kind] for kind in ("connections", "sources")}
    live.apply(content)
    live.ok("triggers", "orders", "--install")
    assert parts(other)
    return content


def parts(other):
    objects = other.pick(
        sqlite="SELECT name FROM sqlite_master",
        postgresql="SELECT relname FROM pg_class UNION SELECT tgname FROM pg_trigger",
        mariadb="SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() UNION "
        "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()",
    )
    return [name for (name,) in other(objects) if "loadlight" in name]


def test_deleting_a_source_removes_its_triggers(live, other):
    installed(live, other)
    removal.remove(catalog.find("sources", "orders"), "tester")
    assert parts(other) == []


def test_a_source_that_cannot_be_deleted_keeps_its_triggers(live, lite):
    installed(live, lite)
    live.apply(flow(lite.url, TRIGGER))
    with pytest.raises(LoadlightError, match="is used by"):
        removal.remove(catalog.find("sources", "orders"), "tester")
    assert parts(lite)


def test_deleting_is_refused_while_the_triggers_cannot_be_reached(live, lite, tmp_path):
    content = installed(live, lite)
    (tmp_path / "shop.db").rename(tmp_path / "away.db")
    with pytest.raises(LoadlightError, match=r"could not be removed.*There is no file.*take the delta off"):
        removal.remove(catalog.find("sources", "orders"), "tester")
    del content["sources"]["orders"]["delta"]
    live.apply(content)
    removal.remove(catalog.find("sources", "orders"), "tester")
    (tmp_path / "away.db").rename(tmp_path / "shop.db")
    abandoned_triggers.remove_abandoned()
    assert parts(lite) == []


def test_housekeeping_removes_only_the_triggers_that_a_changed_source_has_left_behind(live, lite, tmp_path):
    content = installed(live, lite)
    content["connections"]["same"] = {"url": lite.url}
    content["sources"]["orders"]["connection"] = "same"
    live.apply(content)
    live.ok("housekeeping")
    assert parts(lite)
    with Other(f"sqlite:///{tmp_path / 'new.db'}") as new:
        orders(new)
        content["connections"]["new"] = {"url": new.url}
        content["sources"]["orders"]["connection"] = "new"
        live.apply(content)
        live.ok("triggers", "orders", "--install"), live.ok("housekeeping")
        assert parts(new) and not parts(lite)
        content["sources"]["orders"]["delta"] = NUMBER
        live.apply(content)
        live.ok("housekeeping")
        assert parts(new) == []
