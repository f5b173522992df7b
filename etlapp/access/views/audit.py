from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from etlapp.access.forms.users import AuditFilter

PAGE_SIZE = 100


def audit_log(request: HttpRequest) -> HttpResponse:
    form = AuditFilter(request.GET)
    page = Paginator(form.events(), PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "access/audit.html", {"form": form, "page": page})
