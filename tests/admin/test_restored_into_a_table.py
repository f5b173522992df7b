from tests.databases.other import Other
from tests.loads.steps.safeguards.repeats.test_repeats import ROWS, holds, into_a_table
from tests.support import layers
from tests.support.installation import Installation


def test_rows_that_were_sent_after_the_backup_are_not_sent_again(installation, tmp_path):
    url, backup = f"sqlite:///{tmp_path}/mart.db", tmp_path / "backup.tar"
    installation.apply(into_a_table(url))
    with installation.serving():
        installation.run("inbound", layers.csv(ROWS[0]))
        installation.run("outbound")
        installation.run("inbound", layers.csv(ROWS[1]))
        installation.ok("backup", backup)
        installation.run("outbound")

    restored = Installation(tmp_path / "restored")
    restored.ok("restore", backup)
    with restored.serving(), Other(url) as other:
        request = restored.run("outbound")
        assert holds(request) == [("REPEAT", 4)]
        other("DELETE FROM summary WHERE amount + 0 = 20")
        restored.decide(request["request"], "green")
        restored.run("inbound", layers.csv(ROWS[2]))
        assert restored.run("outbound")["state"] == "published"
        assert other("SELECT sum(amount) FROM summary") == [(60,)]
