from collections.abc import Callable
from dataclasses import replace

from django.core.paginator import Paginator
from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from etlapp.automation import chains
from etlapp.loads.jobs import workers
from etlapp.loads.models import ChainRun, RunState, StepRun, StepState
from etlapp.modeling.drafts import read_draft
from etlapp.ui.finding import existing
from etlapp.ui.graphs.chains import draw_chain, link_edges, step_node, subject_of
from etlapp.ui.graphs.layout import Drawing, Node, lay_out
from etlapp.ui.live import live_page
from etlapp.ui.refusals import refusals_shown
from etlcore.definitions.chains import Chain

RUNS_A_PAGE = 20


def chain_list(request: HttpRequest) -> HttpResponse:
    newest = ChainRun.objects.filter(chain=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    found = list(existing(kind="chains").select_related("timetable").annotate(last=Subquery(newest)))
    runs = ChainRun.objects.in_bulk([chain.last for chain in found if chain.last])
    rows = [
        {
            "chain": chain,
            "spec": Chain.model_validate(chain.active.content) if chain.active else read_draft(chain).spec,
            "last": runs.get(chain.last),
        }
        for chain in found
    ]
    return live_page(request, "monitor/chains/list.html", {"rows": rows})


def chain_page(request: HttpRequest, name: str) -> HttpResponse:
    chain = get_object_or_404(existing(kind="chains", name=name))
    if chain.active is None:
        return redirect("workbench:edit_chain", name)
    runs = chain.runs.select_related("version").defer("version__content").order_by("-pk")
    context = {
        "chain": chain,
        "drawing": draw_chain(Chain.model_validate(chain.active.content)),
        "open_run": runs.filter(ended_at=None).first(),
        "page": Paginator(runs, RUNS_A_PAGE).get_page(request.GET.get("page")),
    }
    return live_page(request, "monitor/chains/chain.html", context)


def run_page(request: HttpRequest, number: int) -> HttpResponse:
    run = get_object_or_404(ChainRun.objects.select_related("chain", "version"), pk=number)
    steps = list(run.steps.select_related("request").prefetch_related("requests"))
    context = {
        "run": run,
        "drawing": _draw_run(run, steps),
        "steps": [(step, _tone(step), subject_of(run.spec.steps[step.name])) for step in steps],
        "can_resume": not chains.objection_to_resuming(run),
        "lacks_workers": run.state == RunState.RUNNING and not workers.alive(),
    }
    return live_page(request, "monitor/chains/run.html", context)


@require_POST
def start(request: HttpRequest, name: str) -> HttpResponse:
    return _attempt(request, lambda user: chains.start_run(name, user), reverse("monitor:chain", args=[name]))


@require_POST
def cancel(request: HttpRequest, number: int) -> HttpResponse:
    return _attempt(request, lambda user: chains.cancel(number, user), reverse("monitor:run", args=[number]))


@require_POST
def resume(request: HttpRequest, number: int) -> HttpResponse:
    return _attempt(request, lambda user: chains.resume(number, user), reverse("monitor:run", args=[number]))


def _attempt(request: HttpRequest, action: Callable[[str], ChainRun], back: str) -> HttpResponse:
    with refusals_shown(request):
        return redirect("monitor:run", action(request.user.get_username()).pk)
    return redirect(back)


def _tone(step: StepRun) -> str:
    return "neutral" if step.state in (StepState.PENDING, StepState.SKIPPED) else step.state


def _draw_run(run: ChainRun, steps: list[StepRun]) -> Drawing:
    return lay_out(
        [_lit(step_node(step.name, run.spec.steps[step.name]), step) for step in steps], link_edges(run.spec)
    )


def _lit(node: Node, step: StepRun) -> Node:
    node = replace(node, tone=_tone(step), status=step.state.capitalize())
    if step.request_id is None:
        return node
    url = reverse("monitor:request", args=[step.request_id])
    return replace(node, url=url, status=f"{node.status}, request {step.request_id}")
