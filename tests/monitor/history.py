"""Packages and messages that are written straight into the log."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from etlapp.loads.models import DataPackage, LoadRequest, Phase
from etlapp.loads.requests import journal
from etlcore.messages import Message, MessageKind, MessageLog
from tests.monitor.pages import opened

UNUSUAL = MessageKind("W", "ZDIV", 7)
CLOSED = MessageKind("E", "ZDIV", 8)
STEP = {"name": "rules", "transformation": "to_orders", "records_in": 2, "records_out": 2, "seconds": 0.25}


def with_packages(run, count):
    packages = [
        DataPackage(request=run, number=n, state="done", light="green", staged={"path": "gone"}, steps=[STEP])
        for n in range(1, count + 1)
    ]
    LoadRequest.objects.filter(pk=run.pk).update(package_count=count, packages_ended=count, is_extracted=True)
    return DataPackage.objects.bulk_create(packages)


def flood(package, kind, count):
    log = MessageLog()
    log.step = 0
    for record in range(1, count + 1):
        log.add(Message(kind, f"Trouble with record {record}", record=record))
    journal.record(package.request, Phase.PACKAGE, log, package)


def queries(client, url):
    with CaptureQueriesContext(connection) as captured:
        opened(client, url)
    return len(captured)
