"""What lies below a node of a request's tree. The page asks for it when the node opens."""

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from etlapp.loads.dryruns.forecast import starting
from etlapp.loads.jobs import workers
from etlapp.loads.models import DataPackage, Instruction, LoadMessage, LoadRequest, Phase, State
from etlapp.loads.requests.journal import IN_ORDER
from etlcore.messages import KEPT_OF_EACH_KIND
from monitor.requests import evidence, tree
from monitor.requests.timeline import timeline_of

MESSAGES_AT_FIRST = 10


class MessageSelection(forms.Form):
    """Each given field narrows the messages. An empty step selects those of no step."""

    phase = forms.ChoiceField(choices=Phase, required=False)
    package__number = forms.IntegerField(required=False)
    step = forms.IntegerField(required=False)
    type = forms.CharField(required=False)
    message_id = forms.CharField(required=False, strip=False)
    number = forms.IntegerField(required=False)


def package_steps(request: HttpRequest, number: int, package: int) -> HttpResponse:
    found = get_object_or_404(DataPackage, request=number, number=package)
    steps, unkept = tree.step_nodes(found)
    context = {"number": number, "package": found, "steps": steps, "unkept": unkept}
    context["is_stripped"] = not LoadMessage.objects.filter(request=number).exists()
    return render(request, "monitor/requests/nodes/steps.html", context)


def message_list(request: HttpRequest, number: int) -> HttpResponse:
    form = MessageSelection(request.GET)
    if not form.is_valid():
        raise Http404
    selection = {name: value for name, value in form.cleaned_data.items() if name in request.GET}
    messages = LoadMessage.objects.filter(request=number, **selection)
    is_group = "message_id" in selection
    limit = KEPT_OF_EACH_KIND if "all" in request.GET else MESSAGES_AT_FIRST
    count = messages.count()
    # Errors and warnings come first, so that a flood of infos cannot hide them.
    ordered = messages.select_related("package").order_by(tree.GRAVEST_FIRST, *IN_ORDER)
    entries = list(ordered.defer("package__printed", "package__steps", "package__result")[:limit])
    context = {
        "number": number,
        "entries": entries,
        "opens_first": bool(entries) and entries[0].type != "I",
        "is_group": is_group,
        "count": count,
        "has_more": count > limit,
        "most": min(count, KEPT_OF_EACH_KIND),
        "is_at_limit": count >= KEPT_OF_EACH_KIND == limit,
    }
    if is_group and not entries:
        context["instruction"] = _instruction(selection["message_id"], selection.get("number"))
    return render(request, "monitor/requests/nodes/messages.html", context)


def message_detail(request: HttpRequest, number: int, message: int) -> HttpResponse:
    found = get_object_or_404(LoadMessage.objects.select_related("package"), request=number, pk=message)
    context = {
        "message": found,
        "record": evidence.staged_record(found.package, found.record)
        if found.package and found.record
        else None,
        "code": evidence.code_excerpt(found),
        "instruction": _instruction(found.message_id, found.number),
    }
    return render(request, "monitor/requests/nodes/message.html", context)


def timeline(request: HttpRequest, number: int) -> HttpResponse:
    run = get_object_or_404(LoadRequest, pk=number)
    context = {"timeline": timeline_of(run), "request_url": reverse("monitor:request", args=[number])}
    return render(request, "monitor/requests/nodes/timeline.html", context)


def forecast(request: HttpRequest, number: int) -> HttpResponse:
    run = get_object_or_404(LoadRequest, pk=number)
    if run.state != State.HELD:
        return HttpResponse()
    task = starting.forecast_for(run, request.user.get_username())
    context = {"task": task, "lacks_workers": task.is_open and not workers.alive()}
    return render(request, "ui/tasks/task.html", context)


def _instruction(message_id: str, number: int | None) -> Instruction | None:
    return Instruction.objects.filter(message_id=message_id, number=number or 0).first()
