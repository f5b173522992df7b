from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from etlapp.loads.dryruns.forecast import starting
from etlapp.loads.jobs import workers
from etlapp.loads.models import Light, LoadMessage, LoadRequest, State
from etlapp.loads.requests.holds.offers import offers_of
from etlapp.loads.requests.holds.reasons import findings_of, reasons_of
from etlapp.ui.live import live_page
from etlapp.ui.query import asked_number
from monitor.requests import tree
from monitor.requests.balance import shares
from monitor.views.repairs import again_url

PACKAGES_ON_A_PAGE = 20
GROUPS_ON_A_PAGE = 100
PACKAGE_FILTERS = {"": "All", Light.RED: "Red", Light.YELLOW: "Yellow"}


def request_page(request: HttpRequest, number: int) -> HttpResponse:
    run = get_object_or_404(LoadRequest.objects.select_related("target", "load", "plan"), pk=number)
    problem = tree.first_problem(run.messages.all(), is_held=run.state == State.HELD)
    extraction, publication = tree.phase_nodes(run, problem)
    context = {
        "run": run,
        "problem": problem,
        "repair_url": again_url(run) if run.is_repair else "",
        "reasons": reasons_of(run) if run.state == State.HELD else [],
        "remedies": offers_of(run),
        "findings": findings_of(run, "I"),
        "chain_steps": run.chain_steps.select_related("run__chain"),
        "shares": shares(run.counts),
        "decisions": list(run.decisions.all()),
        "versions": run.plan.versions.select_related("definition").defer("content").order_by("definition"),
        "extraction": extraction,
        "publication": publication,
        "groups": Paginator(tree.message_groups(run), GROUPS_ON_A_PAGE).get_page(request.GET.get("groups")),
        "forecast_basis": starting.basis_of(run) if run.state == State.HELD else "",
        "lacks_workers": run.light == Light.RUNNING and not workers.alive(),
    }
    return live_page(request, "monitor/requests/page.html", context | _packages(request, run, problem))


def _page_of(package: int) -> int:
    return (package - 1) // PACKAGES_ON_A_PAGE + 1


def _packages(request: HttpRequest, run: LoadRequest, problem: LoadMessage | None) -> dict[str, Any]:
    light = request.GET.get("packages", "")
    light = light if light in PACKAGE_FILTERS else ""
    packages = run.packages.only(
        "request", "number", "state", "light", "read", "written", "started_at", "ended_at"
    )
    problem_page = _page_of(problem.package.number) if problem and problem.package else 1
    asked = asked_number(request, "package")
    paginator = Paginator(packages.filter(light=light) if light else packages, PACKAGES_ON_A_PAGE)
    page = paginator.get_page(
        request.GET.get("page", 1 if light else _page_of(asked) if asked else problem_page)
    )
    return {
        "page": page,
        "problem_page": problem_page,
        "asked_package": asked,
        "packages": tree.package_nodes(run, list(page), problem),
        "package_light": light,
        "package_filters": PACKAGE_FILTERS if run.package_count > PACKAGES_ON_A_PAGE else {},
    }
