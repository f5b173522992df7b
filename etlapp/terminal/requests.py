"""Following a request from a command."""

import json
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

from django.db.models import Q, QuerySet

from etlapp.access.acting import shell_user
from etlapp.automation import outbox
from etlapp.automation.supervisor import supervised
from etlapp.loads.jobs import background, workers
from etlapp.loads.models import BackgroundTask, Light, LoadRequest
from etlapp.loads.requests import reports
from etlapp.prepared import PreparedQuery, prepared
from etlcore.errors import LoadlightError

POLL_SECONDS = 0.04
POLLS_TO_A_REFRESH = 6
MESSAGES_OF_A_KIND = 10
EXIT_STATUS = {Light.GREEN: 0, Light.RED: 1, Light.YELLOW: 3}


def add_request_argument(parser: ArgumentParser) -> None:
    parser.add_argument("request", type=int, metavar="REQUEST", help="The request's number.")


def add_json_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print the request as one JSON object.")


def print_request(
    request: LoadRequest, as_json: bool, most_of_a_kind: int | None = MESSAGES_OF_A_KIND
) -> None:
    print(json.dumps(reports.as_data(request)) if as_json else reports.as_text(request, most_of_a_kind))


def exit_with_result(request: LoadRequest, as_json: bool) -> NoReturn:
    follow(request)
    while successor := _successor_of(request.pk):
        print(f"{request}: {request.light}, {request.state}", file=sys.stderr)
        [request] = successor
        follow(request)
    print_request(request, as_json)
    sys.exit(EXIT_STATUS[request.light])


def follow(request: LoadRequest, with_successors: bool = False) -> None:
    """Waits while the request runs, and starts a worker for that long if there is none.

    A decision also sets free the requests that waited behind this one: `with_successors` waits for those.
    """
    running = LoadRequest.objects.filter(state__in=Light.RUNNING.states)
    freed = Q(target=request.target_id, technical_light__in=(Light.GREEN, Light.YELLOW))
    awaited = running.filter(Q(pk=request.pk) | freed) if with_successors else running.filter(pk=request.pk)
    wait_while_any(awaited)
    request.refresh_from_db()


def wait_while_any(awaited: QuerySet[LoadRequest]) -> None:
    first = PreparedQuery(awaited.order_by("pk")[:1])
    with _progress_bar() as show_progress, worker_on_demand() as ensure_worker:
        while current := first.rows():
            ensure_worker()
            show_progress(current[0])
            _pause(current[0], first)


def result_of(task: BackgroundTask) -> Any:
    """Waits for the task, and starts a worker for that long if there is none. Ctrl+C cancels it."""
    with worker_on_demand() as ensure_worker:
        try:
            while task.is_open:
                ensure_worker()
                time.sleep(POLL_SECONDS)
                task.refresh_from_db(fields=["ended_at"])
        except KeyboardInterrupt:
            background.cancel(task, shell_user())
    task.refresh_from_db()
    if task.error:
        raise LoadlightError(task.error)
    return task.result


@contextmanager
def worker_on_demand() -> Iterator[Callable[[], None]]:
    with ExitStack() as stack:
        has_own_worker = False

        def ensure_worker() -> None:
            nonlocal has_own_worker
            if not has_own_worker and not workers.alive():
                # With no worker there is no server either, which would send the alerts.
                stack.callback(outbox.send_due_and_wait)
                stack.enter_context(supervised([["worker"]]))
                has_own_worker = True

        yield ensure_worker


def _pause(request: LoadRequest, awaited: PreparedQuery[LoadRequest]) -> None:
    """Only asks whether it is over, which takes the least processor time from the workers."""
    try:
        for _ in range(POLLS_TO_A_REFRESH):
            time.sleep(POLL_SECONDS)
            if not awaited.rows():
                return
    except KeyboardInterrupt:
        sys.exit(f"\n{request} goes on whenever a worker runs. To stop it: loadlight cancel {request.pk}")


@contextmanager
def _progress_bar() -> Iterator[Callable[[LoadRequest], None]]:
    if not sys.stderr.isatty():
        yield lambda request: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=None)
        yield lambda request: progress.update(
            task,
            description=f"{request}: {request.read - request.unprocessed:,} of {request.read:,} records",
            completed=request.packages_ended,
            total=request.package_count + 1 if request.package_count else None,
        )


@prepared
def _successor_of(number: int) -> QuerySet[LoadRequest]:
    return LoadRequest.objects.filter(follows=number)
