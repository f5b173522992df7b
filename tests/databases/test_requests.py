"""Databases through commands and a real worker."""

import random
import threading
from datetime import timedelta

import pytest
from django.conf import settings
from django.utils import timezone

from etlapp.loads.models import LoadRequest
from etlapp.loads.requests.pointers.triggers import triggers_of
from tests.databases.other import Other
from tests.databases.shop import NUMBER, TRIGGER, flow, orders

pytestmark = pytest.mark.usefixtures("real_worker")


def ids(live, store="copy"):
    return [int(each) for (each,) in live.query(f"SELECT id FROM {store} ORDER BY id")]


def said(request):
    return " ".join(message["text"] for message in request["messages"])


def test_a_deleted_row_is_removed_from_one_target_and_flagged_in_another(live, other):
    orders(other, (1, 10), (2, 20))
    content = flow(other.url, TRIGGER, copy="standard", flagged="standard")
    content["stores"]["flagged"]["fields"]["gone"] = "char(1)"
    content["transformations"]["flagged"]["rules"]["gone"] = "DELETE_FLAG()"
    live.apply(content)
    live.run("copy"), live.run("flagged")
    other("UPDATE orders SET id = 3 WHERE id = 1")
    live.run("copy"), live.run("flagged")
    assert ids(live) == [2, 3]
    assert live.query("SELECT * FROM flagged ORDER BY id") == [
        ("1", "10.00", "D"),
        ("2", "20.00", ""),
        ("3", "10.00", ""),
    ]


def test_the_changes_of_a_red_or_deleted_request_are_read_again_until_rollback_has_expired(live, lite):
    orders(lite, (1, 10))
    live.apply(flow(lite.url, TRIGGER))
    live.run("copy")
    lite.insert("orders", (2, 20), (3, "bad"))
    assert live.run("copy")["light"] == "red"
    lite("UPDATE orders SET amount = 30 WHERE id = 3")
    second = live.run("copy")
    live.run("copy"), live.run("copy"), live.run("copy")
    live.ok("delete", second["request"], "--yes")
    assert ids(live) == [1]
    live.run("copy"), live.run("copy")
    assert (ids(live), triggers_of("orders").report().logged) == ([1, 2, 3], 3)
    LoadRequest.objects.update(started_at=timezone.now() - timedelta(days=400))
    live.run("copy")
    assert triggers_of("orders").report().logged == 0


def test_after_the_triggers_are_removed_the_load_is_red_until_it_is_initialised_again(live, lite):
    orders(lite, (1, 10))
    live.apply(flow(lite.url, TRIGGER))
    assert live.command("triggers", "orders").returncode == 1
    assert "The triggers work" in live.ok("triggers", "orders", "--install")
    live.run("copy")
    assert "loadlight pointer copy --reset" in live.ok("triggers", "orders", "--remove")
    lite.insert("orders", (2, 20))
    assert "The triggers are not installed" in said(live.run("copy"))
    assert "no pointer" in live.ok("pointer", "copy", "--reset")
    assert (live.run("copy")["light"], ids(live)) == ("green", [1, 2])


def test_a_deletion_that_waited_in_the_error_stack_is_still_one_when_it_is_reposted(live, lite):
    orders(lite, (1, 10), (2, "bad"))
    content = flow(lite.url, TRIGGER)
    content["loads"]["copy"]["on_error"] = "continue"
    live.apply(content)
    live.run("copy")
    lite("DELETE FROM orders WHERE id = 2")
    live.run("copy")
    assert live.query("SELECT * FROM copy__errors") == [("2", "bad", ""), ("2", "", "D")]
    live.ok("errors", "copy", "--where", "amount=bad", "--set", "amount=20")
    assert (live.result("repost", "copy")["records"]["written"], ids(live)) == (2, [1])
    live.ok("verify", "copy")


def test_a_repeated_init_brings_the_deletions_that_its_pointer_passes(live, lite):
    orders(lite, (1, 10), (2, 20), (3, 30))
    content = flow(lite.url, TRIGGER, copy="standard", onward="standard")
    content["transformations"]["onward"]["source"] = "copy"
    live.apply(content)
    live.run("copy"), live.run("onward")
    lite("DELETE FROM orders WHERE id = 2")
    for load in ("copy", "onward"):
        live.result("run", load, "--repeat")
        assert ids(live, load) == [1, 3]


def test_init_without_data_then_delta_and_repeats(live, lite):
    orders(lite, (1, 10))
    live.apply(flow(lite.url, NUMBER | {"lower": 0}))
    assert "nothing to repeat" in live.refused("run", "copy", "--repeat")
    assert live.result("run", "copy", "--no-data")["records"]["read"] == 0
    assert "has its pointer already, at 1" in live.refused("run", "copy", "--no-data")
    lite.insert("orders", (2, 20))
    live.run("copy")
    for amount in (21, 22):
        lite("UPDATE orders SET amount = ?", amount)
        assert live.result("run", "copy", "--repeat")["records"]["read"] == 1
    assert live.query("SELECT * FROM copy") == [("2", "22.00")]
    assert live.run("copy")["records"]["read"] == 0
    assert live.ok("pointer", "copy").startswith("copy: 2\n")


def test_where_rows_are_summed_repeat_and_reset_first_delete_what_they_read_again(live, lite):
    orders(lite, (1, 10))
    live.apply(flow(lite.url, NUMBER | {"image": "additive"}, copy="cube"))
    first = live.run("copy")["request"]
    lite.insert("orders", (2, 20))
    second = live.run("copy")["request"]
    assert f"Request {second} (copy into copy) is read again" in live.refused("run", "copy", "--repeat")
    live.result("run", "copy", "--repeat", "--yes")
    assert live.query("SELECT sum(amount) FROM copy") == [("30.00",)]
    assert [live.show(number)["state"] for number in (first, second)] == ["published", "deleted"]
    assert "--reset --yes" in live.refused("pointer", "copy", "--reset")
    live.ok("pointer", "copy", "--reset", "--yes")
    assert ids(live) == []
    live.run("copy")
    assert live.query("SELECT sum(amount) FROM copy") == [("30.00",)]


def test_a_changed_column_turns_the_request_red_and_leaves_the_pointer(live, pg):
    orders(pg, (1, 10))
    live.apply(flow(pg.url, NUMBER))
    live.run("copy")
    pg("INSERT INTO orders VALUES (2, 20); ALTER TABLE orders RENAME amount TO amount_eur")
    failed = live.run("copy")
    assert failed["light"] == "red"
    assert 'no column "amount". Did you mean "amount_eur"' in said(failed)
    assert live.ok("pointer", "copy").startswith("copy: 1\n")


def test_a_password_is_used_and_never_shows(live, maria, admin_client):
    orders(maria, (1, 10))
    maria("CREATE USER reader IDENTIFIED BY 'Zq7@s3cret'")
    maria("GRANT SELECT ON orders TO reader")
    shown = live.apply(flow(maria.url.replace("root@", "reader:Zq7@s3cret@"), NUMBER))
    shown += live.apply(live.ok("export"))
    assert live.run("copy")["light"] == "green"
    maria("ALTER USER reader IDENTIFIED BY 'another'")
    failed = live.run("copy")
    assert "The login was refused" in said(failed)
    shown += live.ok("export") + live.ok("show", failed["request"])
    for page in ("/connections/", "/connections/erp/", "/loads/copy/", f"/monitor/{failed['request']}/"):
        response = admin_client.get(page)
        assert response.status_code == 200
        shown += response.text
    shown += admin_client.post("/connections/erp/", {"url": "mariadb:reader:s3cret@", "test": 1}).text
    assert "s3cret" not in shown
    assert [path for path in settings.HOME.glob("loadlight.sqlite3*") if b"s3cret" in path.read_bytes()] == []


def _write(url, own_keys, stop, commits, is_slow):
    """A slow writer keeps each transaction open while a whole request runs."""
    chance = random.Random(own_keys[0])
    with Other(url) as other:
        for _ in range(5000):
            other("BEGIN")
            for _ in range(4):
                key, second = chance.sample(own_keys, 2)
                other(f"DELETE FROM orders WHERE id = {second}")
                changes = [
                    f"INSERT INTO orders VALUES ({second}, {chance.randrange(10**6)}.25)",
                    f"INSERT INTO orders VALUES ({second}, 1)",
                    f"UPDATE orders SET amount = amount + 1 WHERE id = {key}",
                    f"UPDATE orders SET id = {second} WHERE id = {key}",
                ]
                other(chance.choice(changes))
            commits.acquire(timeout=60) if is_slow else stop.wait(0.02)
            other("ROLLBACK" if not is_slow and chance.random() < 0.1 else "COMMIT")
            if stop.is_set():
                return


def test_under_concurrent_and_slow_writers_the_target_ends_equal_to_the_source(live, pg):
    orders(pg, *((key, key) for key in range(0, 300, 2)))
    live.apply(flow(pg.url, TRIGGER))
    live.ok("triggers", "orders", "--install")
    stop, commits = threading.Event(), threading.Semaphore(0)
    writers = [
        threading.Thread(target=_write, args=(pg.url, range(start, start + 100), stop, commits, start > 0))
        for start in (0, 100, 200)
    ]
    for writer in writers:
        writer.start()
    try:
        read = []
        for _ in range(8):
            read.append(live.run("copy")["records"]["written"])
            commits.release()
    finally:
        stop.set()
        commits.release(2)
        for writer in writers:
            writer.join()
    assert all(read)
    live.run("copy")
    source = [(str(key), str(amount)) for key, amount in pg("SELECT * FROM orders ORDER BY id")]
    assert live.query("SELECT * FROM copy ORDER BY id") == source
