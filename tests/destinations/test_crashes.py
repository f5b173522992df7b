"""A real worker dies or freezes around the commit in the destination."""

import os
import signal

import pytest

from etlapp.loads.jobs import sweeper
from etlapp.loads.locking import exclusive
from etlapp.loads.models import Job, LoadRequest, PointerMove
from etlapp.loads.requests import lifecycle, states
from etlapp.loads.requests.deleting import rollback
from etlcore import faultpoints
from tests.destinations.flows import amounts, flow
from tests.support.faults import Faults
from tests.support.orders import csv, errors
from tests.support.programs import wait_until

pytestmark = pytest.mark.usefixtures("real_worker")

BEFORE, AFTER = "before_destination_commit", "after_destination_commit"
ROWS, DELTA = [(1, "1.00"), (2, "2.00")], {"mode": "delta"}
FILE = csv((1, 10, "1.00"), (2, 10, "2.00"))


@pytest.fixture(scope="module", autouse=True)
def _points(tmp_path_factory, own_worker):
    """Before the module's worker starts, so that it inherits the variable."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(faultpoints.VARIABLE, str(folder := tmp_path_factory.mktemp("points")))
        yield Faults(folder)


@pytest.fixture
def faults(_points, live):
    live.write("orders.csv", FILE)
    yield _points
    assert _points.reset() == []


def start():
    return lifecycle.start_request("load_orders", "ada").pk


def test_a_point_does_nothing_without_the_variable(tmp_path, monkeypatch):
    monkeypatch.delenv(faultpoints.VARIABLE)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here").touch()
    faultpoints.reached("here")
    assert (tmp_path / "here").exists()


@pytest.mark.slow
def test_kills_before_and_after_the_commit_neither_lose_nor_double_rows(live, faults, postgres):
    live.apply(flow({}, url := postgres.new_database(), load=DELTA))
    faults.arm(BEFORE)
    faults.arm(AFTER)
    request = live.wait_for(start())
    assert (request["state"], errors(request)) == ("published", [])
    assert (amounts(url), PointerMove.objects.count()) == (ROWS, 1)


@pytest.mark.slow
def test_kills_leave_one_whole_file_and_do_not_write_a_fetched_one_again(live, faults):
    live.apply(flow({"path": "out/{request}.csv"}))
    (out := live.folder / "out").mkdir()
    faults.arm(BEFORE)
    faults.arm(AFTER, "PAUSE")
    number = start()
    worker = faults.wait_for(AFTER)
    fetched = (out / f"{number}.csv").rename(live.folder / "fetched.csv")
    os.kill(worker, signal.SIGKILL)
    assert live.wait_for(number)["state"] == "published"
    assert (fetched.read_text(), list(out.iterdir())) == (FILE, [])


@pytest.mark.parametrize(("point", "state", "files"), [(BEFORE, "failed", 0), (AFTER, "published", 1)])
@pytest.mark.slow
def test_after_the_last_crash_a_look_decides_the_light(live, faults, monkeypatch, point, state, files):
    monkeypatch.setattr(sweeper, "MAX_CRASHES", 1)
    live.apply(flow({"path": "out/{request}.csv"}, load=DELTA))
    (out := live.folder / "out").mkdir()
    faults.arm(point)
    request = live.wait_for(start())
    assert (request["state"], len(errors(request))) == (state, 1 - files)
    wait_until(lambda: len(list(out.iterdir())) == files, "the draft to go")
    assert PointerMove.objects.count() == files


def test_until_the_point_of_no_return_it_can_be_cancelled_and_then_nothing_drops_it(live, faults, tmp_path):
    live.apply(flow({}, url := f"sqlite:///{tmp_path}/mart.db"))
    faults.arm("destination_written", "PAUSE")
    cancelled = start()
    faults.wait_for("destination_written")
    live.ok("cancel", cancelled)
    faults.wake("destination_written")

    faults.arm(BEFORE, "PAUSE")
    number = start()
    faults.wait_for(BEFORE)
    for command in (["cancel"], ["decide", "red", "--reason", "No"], ["delete"]):
        assert "can no longer be stopped" in live.refused(command[0], number, *command[1:])
    assert "cannot be restarted" in live.refused("restart", cancelled)
    job = Job.objects.get()
    with exclusive():
        states.check_again(job.request.target_id)
    assert Job.objects.get().pk == job.pk
    faults.wake(BEFORE)
    assert live.wait_for(number)["state"] == "published"
    assert amounts(url) == ROWS


def test_if_the_database_cannot_be_asked_that_is_said_and_a_restart_finds_out(live, faults, tmp_path):
    (folder := tmp_path / "share").mkdir()
    live.apply(flow({}, url := f"sqlite:///{folder}/mart.db"))
    faults.arm(AFTER, "PAUSE")
    number = start()
    faults.wait_for(AFTER)
    behind = lifecycle.start_request("load_orders", "ada", live.write("more.csv", csv((3, 10, 3)))).pk
    folder.rename(moved := tmp_path / "moved")
    faults.arm("before_publish_commit", "FULL")
    faults.wake(AFTER)

    failed = live.wait_for(number)
    assert failed["state"] == "failed"
    assert "It is unknown whether the data" in errors(failed)[-1]
    assert "Nothing of it" not in live.ok("show", number)
    assert live.wait_for(behind)["waits_for"] == number
    for command in (["run", "load_orders"], ["delete", number]):
        assert f"Restart request {number} first" in live.refused(*command)
    assert live.result("restart", number)["state"] == "failed"

    live.apply(flow({}, url := f"sqlite:///{moved}/mart.db"))
    live.ok("cancel", behind)
    request = live.result("restart", number, "--current")
    assert (request["state"], errors(request)) == ("published", [])
    assert not LoadRequest.objects.filter(is_committing=True).exists()
    assert amounts(url) == ROWS


def test_a_deletion_that_fails_leaves_the_file_of_the_request_that_stays(live, faults):
    live.apply(flow({"path": "out.csv"}))
    number = live.run("load_orders")["request"]
    faults.arm("after_take_back", "FULL")
    with pytest.raises(OSError, match="No space left"):
        rollback.delete_request(number, "ada")
    sweeper.sweep()
    assert live.show(number)["state"] == "published"
    assert (live.folder / "out.csv").read_text() == FILE


def test_the_sweeper_removes_the_file_if_the_deleting_process_did_not_get_to_it(live, faults):
    live.apply(flow({"path": "out.csv"}))
    number = live.run("load_orders")["request"]
    faults.arm("before_file_removal", "FULL")
    rollback.delete_request(number, "ada")
    wait_until(lambda: "out.csv is removed" in str(live.show(number)["messages"]), "the removal")
    assert not (live.folder / "out.csv").exists()
