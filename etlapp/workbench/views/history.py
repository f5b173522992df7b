"""The versions of any object, and the activations of all."""

from dataclasses import dataclass

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from etlapp.modeling.drafts import read_draft
from etlapp.modeling.flowfiles.exporting import as_text
from etlapp.modeling.kinds import noun
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition, Version
from etlapp.modeling.objects.history import restore_version
from etlapp.ui.editing.drafts import refuse_if_unseen
from etlapp.ui.links import page_for
from etlapp.ui.refusals import refusals_shown

_PAGE_SIZE = 50
_DRAFT = "draft"


@dataclass(frozen=True)
class Shown:
    key: str  # A version's number, "draft", or "0" for the nothing before the first.
    title: str
    text: str


def all_changes(request: HttpRequest) -> HttpResponse:
    search = request.GET.get("q", "").replace("\0", "").strip()
    versions = Version.objects.filter(definition__builtin=False, definition__name__icontains=search)
    listed = (
        versions.select_related("definition").defer("content", "needs", "definition__draft").order_by("-pk")
    )
    page = Paginator(listed, _PAGE_SIZE).get_page(request.GET.get("page"))
    rows = [(version, noun(version.definition.kind)) for version in page]
    return render(request, "workbench/history/changes.html", {"page": page, "rows": rows, "search": search})


def object_history(request: HttpRequest, kind: str, name: str) -> HttpResponse:
    if request.method == "POST":
        return _restore(request, kind, name)
    definition = _definition(kind, name)
    versions = definition.versions.order_by("-number").defer("content", "needs")
    last = getattr(versions.first(), "number", 0)
    if not last and not definition.has_draft:
        raise Http404
    new = (
        _shown(definition, request.GET.get("to", ""))
        or _shown(definition, _DRAFT)
        or _shown(definition, str(last))
    )
    assert new is not None
    previous = last if new.key == _DRAFT else max(int(new.key) - 1, 0)
    old = _shown(definition, request.GET.get("from", "")) or _shown(definition, str(previous))
    assert old is not None
    is_whole = "whole" in request.GET
    context = {
        "definition": definition,
        "noun": noun(kind),
        "url": page_for(definition) if definition.active or definition.has_draft else "",
        "page": Paginator(versions, _PAGE_SIZE).get_page(request.GET.get("page")),
        "old": old,
        "new": new,
        "is_whole": is_whole,
    }
    return render(request, "workbench/history/object.html", context)


def _definition(kind: str, name: str) -> Definition:
    return get_object_or_404(Definition.objects.select_related("active"), kind=kind, name=name, builtin=False)


def _version(definition: Definition, key: str) -> Version | None:
    return definition.versions.filter(number=int(key)).first() if key.isdecimal() and len(key) < 10 else None


def _shown(definition: Definition, key: str) -> Shown | None:
    if key == _DRAFT and definition.has_draft:
        draft = read_draft(definition)
        text = as_text(draft.spec.content())
        if draft.target_changes:
            fields = {name: spec.content() for name, spec in draft.target_changes.items()}
            text += as_text({f"changed fields of {draft.spec.target}": fields})
        return Shown(key, "Draft", text)
    if version := _version(definition, key):
        return Shown(str(version.number), f"Version {version.number}", as_text(version.content))
    return Shown(key, "Before it existed", "") if key == "0" else None


def _restore(request: HttpRequest, kind: str, name: str) -> HttpResponse:
    with refusals_shown(request), locked_catalog():
        definition = _definition(kind, name)
        version = _version(definition, request.POST.get("restore", ""))
        if version is None:
            raise Http404
        refuse_if_unseen(request, definition)
        restore_version(definition, version, request.user.get_username())
        effect = (
            "Loads use it once it is activated." if definition.has_draft else "It equals the active version."
        )
        messages.success(request, f"Version {version.number} is in the draft. {effect}")
    return redirect("workbench:history", kind, name)
