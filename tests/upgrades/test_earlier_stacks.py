"""The first release has left entries of six loads in this home. `load_x` fills the store `x`."""

import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.installation import Installation
from tests.support.stacks import book, entries, repost, warnings

HOME = Path(__file__).parent / "stack" / "waiting-entries.tar.xz"
WHOLE = "id, day, amount::INT"


def test_entries_of_the_first_release_keep_the_rule(tmp_path):
    loadlight = Installation(tmp_path)
    loadlight.ok("restore", HOME)
    with loadlight.serving():
        # 4,7,1,250.00 got its day from a correction of all entries.
        [damaged] = entries(loadlight, "load_damaged")
        assert (damaged["unconfirmed"], damaged["values"]["day"]) == (True, "8")

        # Its amount was corrected to 10.
        loadlight.run("load_daily", "id,day,amount\n1,1,bad\n")
        assert [entry["values"]["amount"] for entry in entries(loadlight, "load_daily")] == ["10"]

        # (1, 2, 7) is held back behind (1, 1, bad), and (2, 1, 2) was reposted.
        repost(loadlight, 500, "load_mixed")
        assert book(loadlight, "mixed", WHOLE) == [(1, 2, 507), (2, 1, 2)]

        # It rejected the same row once for each of two targets.
        repost(loadlight, 500, "load_moved")
        assert book(loadlight, "moved_on") == [(1, 500)]

        repost(loadlight, 1, "load_names")
        assert loadlight.query("SELECT id FROM names") == [("Jose\N{COMBINING ACUTE ACCENT}",)]

        # Request 10 is a yellow repost of (3, 1, 20), which is older than (3, 2, 30).
        held = loadlight.decide(10, "green")
        assert (held["state"], warnings(held)) == ("held", [("STACK", 2)])
        assert loadlight.decide(10, "green")["state"] == "published"
        assert (book(loadlight, "keyed"), entries(loadlight, "load_keyed")) == ([(3, 30)], [])


def test_reposts_of_the_first_release_keep_their_place_in_append_stores(tmp_path):
    """reposts/make_home.py has the flow and the files. Each "bad" was corrected to 20."""
    loadlight, expected = Installation(tmp_path), [(1, 20), (2, 25), (3, 30)]
    loadlight.ok("restore", Path(__file__).parent / "reposts" / "home.tar.xz")

    def end_requests_in(year):
        with closing(sqlite3.connect(loadlight.home / "loadlight.sqlite3")) as database, database:
            database.execute(f"UPDATE loadlight_loads_loadrequest SET ended_at = '{year}-01-01 00:00:00'")

    end_requests_in(9000)
    with loadlight.serving():
        assert (loadlight.run("load_other")["light"], book(loadlight, "other")) == ("green", expected)
        end_requests_in(2000)
        loadlight.ok("housekeeping")
        assert (loadlight.run("load_book")["light"], book(loadlight)) == ("green", [*expected, (9, 9)])

        # Nothing tells any more where the filter dropped a record.
        loadlight.ok("pointer", "load_other", "--reset", "--yes")
        held = loadlight.run("load_other")
        assert (warnings(held), held["holds"][0]["examples"]) == ([("STACK", 30)], ['id "3"'])
        loadlight.decide(held["request"], "red")
        loadlight.run("load_sifted", "id,amount\n3,30\n")
        assert (loadlight.run("load_other")["light"], book(loadlight, "other")) == ("green", expected)
