from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from etlapp.loads.models import DataPackage, Retention
from etlapp.ui.query import asked_number
from monitor.requests.staged import field_names, read_staged, staged_rows

ROWS_ON_A_PAGE = 100


def staged_data(request: HttpRequest, number: int, package: int) -> HttpResponse:
    found = get_object_or_404(DataPackage.objects.select_related("request"), request=number, number=package)
    context: dict[str, Any] = {"run": found.request, "package": found}
    staged = read_staged(found)
    if staged is None:
        return render(request, "monitor/requests/staged.html", context | {"retention": Retention.get()})
    record = asked_number(request, "record")
    pages = Paginator(range(1, staged.num_rows + 1), ROWS_ON_A_PAGE)
    page = pages.get_page(request.GET.get("page") or max(0, record - 1) // ROWS_ON_A_PAGE + 1)
    rows = staged_rows(found, staged, range(page.start_index() or 1, page.end_index() + 1))
    context |= {
        "page": page,
        "record": record,
        "names": field_names(staged),
        "rows": rows,
        "files": list(dict.fromkeys(row.file for row in rows if row.file)),
        "has_whys": any(row.why for row in rows),
        "has_remarks": any(row.messages or row.defect for row in rows),
    }
    return render(request, "monitor/requests/staged.html", context)
