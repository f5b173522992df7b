"""Import and export of flow files in the browser."""

import shutil
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from uuid import UUID, uuid4

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header

from etlapp.access import audit
from etlapp.encryption import decrypt, encrypt
from etlapp.loads.outdated.activations import forecast, marked_by
from etlapp.modeling.allowed_paths import allowed_folders_in_words
from etlapp.modeling.catalog import active_versions, versions_needed
from etlapp.modeling.flowfiles import importing
from etlapp.modeling.flowfiles.applying import MAX_BYTES, decoded
from etlapp.modeling.flowfiles.exporting import as_flow_file
from etlapp.modeling.flowfiles.nodes import UnreadableError
from etlapp.modeling.kinds import noun
from etlapp.modeling.models import Definition
from etlapp.ui.editing.drafts import announce_outdated
from etlapp.ui.refusals import activation_refusals_shown
from etlcore.definitions.flow import Reference

_DIFFERENCES_SHOWN = 200


def import_and_export(request: HttpRequest) -> HttpResponse:
    kinds = groupby(_exportable(), key=lambda definition: definition.kind)
    return render(
        request,
        "workbench/history/flow_files.html",
        {"kinds": [(noun(kind), list(own)) for kind, own in kinds]},
    )


def export(request: HttpRequest) -> HttpResponse:
    """All objects, or those that a POST names with all that they need."""
    name, versions = "flow", list(active_versions().values())
    chosen: list[Definition] = []
    if request.method == "POST":
        ticked = set(request.POST.getlist("objects"))
        chosen = [each for each in _exportable() if str(each.pk) in ticked]
        if not chosen:
            messages.error(request, "Tick at least one object, or export all.")
            return redirect("workbench:flow_files")
        name, versions = chosen[0].name if len(chosen) == 1 else name, versions_needed(chosen)
    names = ", ".join(each.name for each in chosen) or "All objects"
    audit.record_export(request.user.get_username(), "Flow file", names)
    disposition = content_disposition_header(True, f"{name}.yaml") or ""
    return HttpResponse(
        as_flow_file(versions),
        "application/yaml; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )


def import_file(request: HttpRequest) -> HttpResponse:
    if upload := request.FILES.get("file"):
        try:
            text = decoded(upload.read(MAX_BYTES + 1))
        except UnreadableError as error:
            return _previewed(request, str(upload.name), importing.Preview([error.finding]))
        return _previewed(request, str(upload.name), importing.preview(text), _keep(text))
    token = request.POST.get("token", "")
    if (kept := _kept(token)) is None:
        gone = "This file was applied already, or its preview is too old. " if token else ""
        messages.error(request, f"{gone}Choose a flow file.")
        return redirect("workbench:flow_files")
    name, replaced = request.POST.get("name", ""), _replaced_paths(request)
    if "replace" in request.POST:
        return _previewed(request, name, importing.preview(kept, replaced), token)
    with activation_refusals_shown(request):
        digest, user = request.POST.get("digest", ""), request.user.get_username()
        done = importing.apply_previewed(kept, digest, user, replaced)
        shutil.rmtree(_place(token).parent, ignore_errors=True)
        messages.success(
            request, f"Imported: {len(done.changed):,} activated, {len(done.unchanged):,} unchanged."
        )
        announce_outdated(request, marked_by(done.changed))
        return redirect("workbench:changes")
    return _previewed(request, name, importing.preview(kept, replaced), token)


def _replaced_paths(request: HttpRequest) -> dict[Reference, str]:
    fields = (key.split(":", 2) for key in request.POST if key.startswith("path:") and key.count(":") > 1)
    return {Reference(kind, name): request.POST[f"path:{kind}:{name}"].strip() for _, kind, name in fields}


def _path_field(reference: Reference) -> str:
    return f"path:{reference.kind}:{reference.name}"


def _exportable() -> list[Definition]:
    return list(Definition.objects.filter(active__isnull=False, builtin=False).defer("draft"))


def _previewed(request: HttpRequest, name: str, preview: importing.Preview, token: str = "") -> HttpResponse:
    changes = [(change, noun(change.reference.kind)) for change in (*preview.changed, *preview.new)]
    context = {
        "name": name,
        "preview": preview,
        "token": token,
        "changes": changes,
        "outdating": forecast(preview.flow).values() if preview.can_apply else (),
        "paths": [(each, noun(each.reference.kind), _path_field(each.reference)) for each in preview.paths],
        "replaced": [(_path_field(each), path) for each, path in _replaced_paths(request).items()],
        "is_path_refused": any(each.is_refused for each in preview.paths),
        "allowed_folders": allowed_folders_in_words(),
        "most_shown": _DIFFERENCES_SHOWN,
        "unchanged": [(reference.name, noun(reference.kind)) for reference in preview.unchanged],
    }
    return render(request, "workbench/history/import.html", context)


def _place(token: str) -> Path:
    """Housekeeping removes what nobody confirms."""
    return settings.HOME / "uploads" / UUID(token).hex / "flow.encrypted"


def _keep(text: str) -> str:
    """Encrypted, as the file may hold passwords."""
    token = uuid4().hex
    _place(token).parent.mkdir(parents=True)
    _place(token).write_text(encrypt(text))
    return token


def _kept(token: str) -> str | None:
    with suppress(ValueError, FileNotFoundError):
        return decrypt(_place(token).read_text())
    return None
