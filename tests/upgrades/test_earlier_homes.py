from pathlib import Path

import pytest

from tests.support.installation import Installation

HOMES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.mark.parametrize("home", HOMES, ids=lambda path: path.name)
def test_a_stored_home_opens_whole_and_goes_on_where_it_stood(tmp_path, home):
    loadlight = Installation(tmp_path)
    assert "files are whole" in loadlight.ok("restore", home)
    with loadlight.serving():
        assert loadlight.decide(4, "green")["state"] == "published"
        loadlight.ok("errors", "inbound", "--where", "amount=bad", "--set", "amount=20")
        assert loadlight.result("repost", "inbound")["records"]["written"] == 2
        assert loadlight.run("outbound")["records"]["read"] == 4
    assert loadlight.query("FROM summary ORDER BY region") == [
        ("EU", "70.01"),
        ("US", "40.00"),
        ("XX", "50.00"),
    ]
    loadlight.ok("delete", 3, "--yes")
    assert loadlight.query("SELECT sum(amount) FROM sales") == [("80.01",)]
