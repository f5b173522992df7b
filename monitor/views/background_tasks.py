from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from etlapp.loads.jobs import background, workers
from etlapp.loads.models import Errand


def errand_status(request: HttpRequest, number: int) -> HttpResponse:
    """What components/errand.html polls. A POST cancels the errand."""
    errand = get_object_or_404(Errand, pk=number)
    if request.method == "POST":
        background.cancel(errand, request.user.get_username())
        errand.refresh_from_db()
    lacks_workers = errand.is_open and not workers.alive()
    return render(request, "components/errand.html", {"errand": errand, "lacks_workers": lacks_workers})
