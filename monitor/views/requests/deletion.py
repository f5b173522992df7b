from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from etlapp.loads.models import LoadRequest
from etlapp.loads.repairs.objections import objection_to_undo
from etlapp.loads.requests.deleting import outbound, rollback
from etlapp.loads.requests.journal import storable
from etlcore.errors import LoadlightError


def delete_request(request: HttpRequest, number: int) -> HttpResponse:
    """Shows all that would go, and deletes no request that the confirmed page did not list."""
    run = get_object_or_404(LoadRequest.objects.select_related("target"), pk=number)
    try:
        if request.method == "POST" and _delete(request, number):
            return redirect("monitor:request", number)
        casualties = [rollback.Casualty(run, ""), *rollback.preview(number)]
    except LoadlightError as error:
        messages.error(request, str(error))
        return redirect("monitor:request", number)
    rows = [(casualty, outbound.deletion_note(casualty.request)) for casualty in casualties]
    context = {"run": run, "rows": rows, "can_undo": rows[1:] and not objection_to_undo(run)}
    return render(request, "monitor/requests/actions/delete.html", context)


def _delete(request: HttpRequest, number: int) -> bool:
    listed = set(request.POST.get("confirmed", "").split())
    confirmed = [each.request.pk for each in rollback.preview(number) if str(each.request.pk) in listed]
    reason = storable(request.POST.get("reason", "").strip())
    try:
        deleted = rollback.delete_request(number, request.user.get_username(), confirmed, reason)
    except rollback.UnconfirmedError:
        messages.error(
            request, "Nothing was deleted, as more requests build on it by now. Check the list again."
        )
        return False
    messages.success(request, f"Deleted request {', '.join(map(str, deleted))}.")
    return True
