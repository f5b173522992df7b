from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme

from etlapp.loads.locking import exclusive
from etlapp.loads.models import Instruction
from etlapp.loads.requests.finding import catalogue
from monitor.forms.catalogue import InstructionForm, MessageKindForm

KINDS_ON_A_PAGE = 50


def entry_list(request: HttpRequest, new: MessageKindForm | None = None) -> HttpResponse:
    wanted = request.GET.get("q", "").strip()
    page = Paginator(catalogue.known_kinds(wanted), KINDS_ON_A_PAGE).get_page(request.GET.get("page"))
    context = {"wanted": wanted, "page": page, "entries": catalogue.entries(list(page))}
    return render(request, "monitor/catalogue/list.html", context | {"new": new or MessageKindForm()})


def instruction_form(request: HttpRequest) -> HttpResponse:
    """The id is in the query, as it may hold slashes."""
    named = MessageKindForm(request.GET)
    if not named.is_valid():
        return entry_list(request, named)
    kind = named.cleaned_data["id"], named.cleaned_data["number"]
    form = InstructionForm(request.POST) if request.method == "POST" else None
    is_sound = form is not None and form.is_valid()
    if form and is_sound and _save(kind, form, request.user.get_username()):
        outcome = "saved" if form.cleaned_data["text"] else "removed"
        messages.success(request, f"The instructions for {kind[0]} {kind[1]:03} are {outcome}.")
        return redirect(_way_back(request))
    [entry] = catalogue.entries([kind])
    stored = {
        "text": entry.instruction.text if entry.instruction else "",
        "based_on": _stamp(entry.instruction),
    }
    if form and is_sound:
        # Saving again, after seeing the other text, replaces it.
        form = InstructionForm(stored | {"text": form.cleaned_data["text"]})
    context = {"entry": entry, "form": form or InstructionForm(initial=stored), "is_stale": is_sound}
    return render(request, "monitor/catalogue/form.html", context | {"back": _way_back(request)})


def _save(kind: catalogue.Kind, form: InstructionForm, user: str) -> bool:
    """False if someone else has saved since the form was opened."""
    named: dict[str, Any] = {"message_id": kind[0], "number": kind[1]}
    with exclusive():
        stored = Instruction.objects.filter(**named)
        if _stamp(stored.first()) != form.cleaned_data["based_on"]:
            return False
        if text := form.cleaned_data["text"].replace("\r\n", "\n"):
            edit = {"text": text, "edited_by": user, "edited_at": timezone.now()}
            Instruction.objects.update_or_create(defaults=edit, **named)
        else:
            stored.delete()
    return True


def _stamp(instruction: Instruction | None) -> str:
    return instruction.edited_at.isoformat() if instruction else ""


def _way_back(request: HttpRequest) -> str:
    asked = request.GET.get("next", "")
    is_here = asked.startswith("/") and url_has_allowed_host_and_scheme(asked, None)
    return asked if is_here else reverse("monitor:catalogue")
