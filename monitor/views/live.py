from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers


def live_page(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """The whole page or, for a poll, only its block "live"."""
    frame = "monitor/live_part.html" if "HX-Request" in request.headers else "monitor/live_page.html"
    response = render(request, template, context | {"frame": frame})
    add_never_cache_headers(response)
    return response
