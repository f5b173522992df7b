from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from etlapp.admin import system
from etlapp.loads.jobs import workers


def system_page(request: HttpRequest) -> HttpResponse:
    """A POST checks the isolation."""
    if request.method == "POST":
        system.start_check(request.user.get_username())
        return redirect("admin:system")
    context = {"facts": system.facts(), "workers": workers.alive(), "task": system.last_check()}
    return render(request, "admin/system.html", context)
