"""Code holds the roles of whoever it runs for, and none if it runs for nobody."""

import sys
import threading
from contextvars import Context

import pytest
from django.core.management import call_command

from etlapp.access.acting import as_owner
from etlapp.access.roles import MissingRoleError
from etlapp.admin import clock, worker
from etlapp.automation import sweeping
from etlapp.command import LoadlightCommand
from etlapp.loads.jobs import tasks
from etlapp.modeling.flowfiles.applying import apply_file
from etlapp.modeling.models import Definition
from tests.access.probes import held

ALL = "viewer operator modeller developer administrator"


def for_nobody(call, *arguments):
    return Context().run(call, *arguments)


def test_nobody_holds_no_role_and_the_owner_holds_all_only_within_the_block():
    assert for_nobody(lambda: [held(), as_owner()(held)(), held()]) == ["", ALL, ""]


def test_code_is_refused_to_nobody_and_taken_from_a_command(reference_tables, tmp_path, monkeypatch):
    monkeypatch.setattr(LoadlightCommand, "sets_up_home", False)
    file = tmp_path / "flow.yaml"
    file.write_text("format: 1\nlibraries: {sizes: a = 1}")
    with pytest.raises(MissingRoleError, match=r"needs the role developer\. You have no role"):
        for_nobody(apply_file, file, "ada")
    assert not Definition.objects.filter(name="sizes", active__isnull=False).exists()
    for_nobody(call_command, "apply", str(file))
    assert Definition.objects.filter(name="sizes", active__isnull=False).exists()


@pytest.mark.urls("tests.access.probes")
def test_a_page_and_its_stream_hold_their_readers_roles_and_its_thread_holds_none(client_of):
    reader = client_of("operator")
    assert reader.get("/declared/").text == "viewer operator"
    parts = iter(reader.get("/streamed/"))
    assert for_nobody(lambda: [next(parts), held(), next(parts)]) == [
        b"viewer operator;",
        "",
        b"viewer operator;",
    ]
    assert reader.get("/threaded/").text == ""


@pytest.mark.parametrize(
    ("task", "module", "work"),
    [(tasks.run_job, tasks, "_begin"), (worker.run_background_task, worker.background, "perform")],
)
def test_a_workers_tasks_act_as_the_owner(monkeypatch, task, module, work):
    seen = []
    monkeypatch.setattr(module, work, lambda *_: seen.append(held()))
    for_nobody(task, 1)
    assert seen == [ALL]


@pytest.mark.parametrize(
    ("loop", "module", "duty"),
    [(sweeping.sweep_until, sweeping, "sweep"), (clock._tick_until, clock, "fire_due")],
)
def test_the_loops_of_the_sweeper_and_the_clock_act_as_the_owner(monkeypatch, loop, module, duty):
    monkeypatch.setattr(module, duty, lambda: sys.exit(held()))
    with pytest.raises(SystemExit, match=ALL):
        for_nobody(loop, threading.Event())
