from datetime import timedelta

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from etlapp.loads.requests.finding.filters import DayField
from etlapp.ui.live import live_page
from monitor.requests.days import loads_by_day

DAYS_SHOWN = 14
LOADS_ON_A_PAGE = 100


class GridFilter(forms.Form):
    load = forms.CharField(required=False, widget=forms.SearchInput(attrs={"placeholder": "Part of a name"}))
    until = DayField(label="Last day", required=False)


def grid(request: HttpRequest) -> HttpResponse:
    form, today = GridFilter(request.GET), timezone.localdate()
    form.is_valid()
    last, name = form.cleaned_data.get("until") or today, form.cleaned_data.get("load", "").casefold()
    days = [last - timedelta(back) for back in reversed(range(DAYS_SHOWN))]
    rows = [row for row in loads_by_day(days) if name in row[0].casefold()]
    later = last + timedelta(DAYS_SHOWN)
    context = {
        "form": form,
        "days": days,
        "today": today,
        "page": Paginator(rows, LOADS_ON_A_PAGE).get_page(request.GET.get("page")),
        "earlier": (last - timedelta(DAYS_SHOWN)).isoformat(),
        "later": later.isoformat() if later < today else None,
    }
    return live_page(request, "monitor/requests/days.html", context)
