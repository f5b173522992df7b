import threading

from etlapp.loads.jobs import leases
from etlapp.loads.models import Job
from tests.support.programs import wait_until


def test_work_that_starts_after_a_cancellation_was_noticed_is_stopped_too(transactional_db, monkeypatch):
    monkeypatch.setattr(leases, "RENEWAL_SECONDS", 0.01)
    noticed, stopped = threading.Event(), threading.Event()
    lease_of_a_dropped_job = leases.Lease(Job(pk=1, attempt=1), on_loss=noticed.set)
    with lease_of_a_dropped_job.renewed():
        wait_until(noticed.is_set, "the loss")
        lease_of_a_dropped_job.on_loss = stopped.set
        assert stopped.wait(30)
