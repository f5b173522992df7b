import pytest

from etlcore.databases.triggers.maintenance import Triggers
from etlcore.messages import MessageError
from tests.databases.other import Other, Reading

FIELDS = {"id": "char(5)", "amount": "int"}


def shop(other):
    collation = other.pick(sqlite="COLLATE NOCASE", other="")
    other(f"CREATE TABLE t (id VARCHAR(5) {collation} PRIMARY KEY, amount INTEGER UNIQUE)")
    other.insert("t", ("a", 1), ("b", 2))
    reading = following(other)
    assert reading.changes() == [("", "a", "1"), ("", "b", "2")]
    return reading


def following(other, read_deleted=True, fields=FIELDS, key="id", table="t", **settings):
    delta = {"type": "trigger", "read_deleted": read_deleted}
    return Reading(other, fields, table=table, key=key, delta=delta, **settings)


def triggers(reading):
    return Triggers(reading.database, reading.flow.sources["s"].table, reading.flow.structure("s"), 0)


def test_a_delta_sends_the_latest_state_of_each_changed_key_once(other):
    reading = shop(other)
    for statement in (
        "INSERT INTO t VALUES ('c', 3)",
        "UPDATE t SET amount = 4 WHERE id = 'c'",
        "DELETE FROM t WHERE id = 'a'",
    ):
        other(statement)
    assert reading.changes() == [("", "c", "4"), ("D", "a", "")]
    assert reading.changes() == []


def test_a_changed_key_is_a_delete_and_an_insert_even_if_only_its_case_changes(other):
    reading = shop(other)
    other("UPDATE t SET id = 'z' WHERE id = 'a'")
    other("UPDATE t SET id = 'B' WHERE id = 'b'")
    assert reading.changes() == [("", "B", "2"), ("", "z", "1"), ("D", "a", ""), ("D", "b", "")]
    assert reading.changes() == []


def test_without_read_deleted_no_deletion_arrives(other):
    shop(other)
    reading = following(other, read_deleted=False)
    reading.changes()
    other("UPDATE t SET id = 'z' WHERE id = 'a'")
    assert reading.changes() == [("", "z", "1")]


def test_emptying_the_table_deletes_every_key(other):
    reading = shop(other)
    other.insert("t", ("c", 3))
    reading.changes()
    other(other.pick(sqlite="DELETE FROM t", other="TRUNCATE TABLE t"))
    other.insert("t", ("b", 7))
    assert reading.changes() == [("", "b", "7"), ("D", "a", ""), ("D", "c", "")]
    assert reading.changes() == []


@pytest.mark.parametrize("server", ["lite", "maria"])
def test_a_row_that_replace_pushes_out_is_deleted(request, server):
    other = request.getfixturevalue(server)
    reading = shop(other)
    other("REPLACE INTO t VALUES ('c', 1)")
    assert reading.changes() == [("", "c", "1"), ("D", "a", "")]


def test_a_row_that_goes_with_its_parent_is_deleted(other):
    other(other.pick(sqlite="PRAGMA foreign_keys = ON", other="SELECT 1"))
    other("CREATE TABLE heads (id INTEGER PRIMARY KEY)")
    parent = "FOREIGN KEY (head) REFERENCES heads (id) ON DELETE CASCADE"
    other(f"CREATE TABLE t (head INTEGER, item CHAR(3), PRIMARY KEY (head, item), {parent})")
    other.insert("heads", (1,), (2,))
    other.insert("t", (1, "10"), (2, "10"))
    reading = following(other, fields={"head": "int", "item": "text"}, key=["head", "item"])
    reading.changes()
    other("DELETE FROM heads WHERE id = 1")
    other.insert("t", (2, "20"))
    assert reading.changes() == [("", "2", "20"), ("D", "1", "10")]


def test_a_key_that_is_null_is_followed_too(other):
    other("CREATE TABLE t (id VARCHAR(5), amount INTEGER)")
    reading = following(other)
    reading.changes()
    other.insert("t", (None, 1))
    assert reading.changes() == [("", "", "1")]
    other("DELETE FROM t")
    assert reading.changes() == [("D", "", "")]


@pytest.mark.parametrize("server", ["pg", "maria"])
def test_a_change_that_commits_late_comes_with_the_next_delta(request, server):
    other = request.getfixturevalue(server)
    reading = shop(other)
    with Other(other.url) as slow:
        slow("BEGIN")
        slow("INSERT INTO t VALUES ('slow', 8)")
        slow("DELETE FROM t WHERE id = 'a'")
        other.insert("t", ("quick", 9))
        assert reading.changes(needed_pointers=[]) == [("", "quick", "9")]
        assert reading.changes(needed_pointers=[]) == []
        slow("COMMIT")
    assert reading.changes(needed_pointers=[]) == [("", "slow", "8"), ("D", "a", "")]


def test_the_log_is_pruned_up_to_the_slowest_load_and_a_gap_is_an_error(other):
    quick, slow = shop(other), following(other)
    slow.changes()
    other.insert("t", ("c", 3))
    for _ in range(2):
        quick.changes(needed_pointers=slow.pointers[-1:])
    assert slow.changes(needed_pointers=quick.pointers[-1:]) == [("", "c", "3")]
    quick.changes(needed_pointers=slow.pointers[-1:])
    assert triggers(quick).report().logged == 0
    slow.pointers.pop()
    with pytest.raises(MessageError, match=r"pruned up to batch 4.*Reset the load's pointer"):
        slow.changes()


def test_a_missing_trigger_is_an_error_until_a_new_init_and_then_still_for_other_loads(other):
    reading, second = shop(other), following(other)
    second.changes()
    name = "loadlight_log_test_0_update"
    other(other.pick(postgresql=f"ALTER TABLE t DISABLE TRIGGER {name}", other=f"DROP TRIGGER {name}"))
    assert triggers(reading).report().summary == f"{name} is missing or disabled."
    with pytest.raises(MessageError, match=f"{name} is missing or disabled"):
        reading.changes()
    reading.pointers.clear()
    assert len(reading.changes()) == 2
    with pytest.raises(MessageError, match="installed anew"):
        second.changes()


def test_removal_leaves_nothing_behind(other):
    reading = shop(other)
    assert not triggers(reading).install()
    triggers(reading).remove()
    other.insert("t", ("c", 3))
    objects = other.pick(
        sqlite="SELECT name FROM sqlite_master",
        postgresql="SELECT relname FROM pg_class UNION SELECT proname FROM pg_proc "
        "UNION SELECT tgname FROM pg_trigger",
        mariadb="SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() UNION "
        "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()",
    )
    assert [name for (name,) in other(objects) if "loadlight" in name] == []
    with pytest.raises(MessageError, match="The triggers are not installed"):
        reading.changes()


def test_a_trial_shows_the_changes_and_writes_nothing(other):
    reading = shop(other)
    other.insert("t", ("c", 3))
    assert reading.changes(is_trial=True) == [("", "c", "3")]
    assert triggers(reading).report().unseen == 1


def test_postgres_writers_need_no_right_on_the_log_and_partitions_are_followed(pg):
    pg('CREATE SCHEMA "S\'x"; CREATE TABLE "S\'x".t (id varchar(2), amount int) PARTITION BY LIST (amount)')
    pg(
        'CREATE TABLE ones PARTITION OF "S\'x".t FOR VALUES IN (1); '
        'CREATE TABLE rest PARTITION OF "S\'x".t DEFAULT'
    )
    pg("CREATE ROLE clerk; GRANT USAGE ON SCHEMA public TO clerk; GRANT ALL ON ones, rest TO clerk")
    reading = following(pg, table="S'x.t")
    reading.changes()
    pg('ALTER TABLE "S\'x".t ALTER id TYPE varchar(5)')
    pg("SET ROLE clerk; INSERT INTO ones VALUES ('wider', 1); INSERT INTO rest VALUES ('b', 2)")
    assert reading.changes() == [("", "b", "2"), ("", "wider", "1")]
    pg("TRUNCATE ones")
    assert reading.changes() == [("D", "wider", "")]
