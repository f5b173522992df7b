from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from etlapp.access import audit
from etlapp.admin.housekeeping import removing
from etlapp.admin.housekeeping.removing import Housekeeping
from etlapp.admin.housekeeping.space import space_in_use
from etlapp.admin.pages.retention_form import RetentionForm
from etlapp.loads.locking import exclusive
from etlapp.loads.models import Retention


def settings_form(request: HttpRequest) -> HttpResponse:
    form = RetentionForm(request.POST if request.method == "POST" else None, instance=Retention.get())
    if form.is_valid():
        changes = "; ".join(f"{form[name].label}: {form.cleaned_data[name]}" for name in form.changed_data)
        with transaction.atomic():
            Retention.objects.update_or_create(pk=1, defaults=form.cleaned_data)
            if changes:
                audit.record(audit.Action.SETTING, request.user.get_username(), "Retention", changes)
        messages.success(request, "The retention is saved. It applies from the next run.")
        return redirect("admin:housekeeping")
    context = {"form": form, "task": Housekeeping.latest()}
    return render(request, "admin/housekeeping/page.html", context)


@require_POST
def run_now(request: HttpRequest) -> HttpResponse:
    with exclusive():
        last = Housekeeping.latest()
        if last is None or not last.is_open:
            removing.start(request.user.get_username())
    return redirect("admin:housekeeping")


def space(request: HttpRequest) -> HttpResponse:
    """Apart from its page, as it looks at every file."""
    return render(request, "admin/housekeeping/space.html", {"space": space_in_use()})
