from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def live_page(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """The whole page or, for a poll, only its block "live"."""
    frame = "ui/frames/live_part.html" if "HX-Request" in request.headers else "ui/frames/live_page.html"
    return render(request, template, context | {"frame": frame})
