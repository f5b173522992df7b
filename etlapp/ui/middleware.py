from collections.abc import Callable
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django_htmx.http import HttpResponseClientRedirect

Handler = Callable[[HttpRequest], HttpResponse]

_known_zones = cache(available_timezones)


class LoginMiddleware(LoginRequiredMiddleware):
    """Sends the whole window to the login page, where htmx would put that page inside a table."""

    def handle_no_permission(self, request: Any, view_func: Callable[..., Any]) -> Any:
        if not request.htmx:
            return super().handle_no_permission(request, view_func)
        login = redirect_to_login(request.htmx.current_url_abs_path or "/")
        return HttpResponseClientRedirect(login.url)


def no_null_in_path(get_response: Handler) -> Handler:
    """No name holds a null character, and PostgreSQL refuses even to look for one."""

    def checked(request: HttpRequest) -> HttpResponse:
        if "\0" in request.path:
            raise Http404
        return get_response(request)

    return checked


def fresh_pages(get_response: Handler) -> Handler:
    """Back would otherwise show the browser's copy of a page, from before the last change."""

    def uncached(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.get("Content-Type", "").startswith("text/html"):
            add_never_cache_headers(response)
        return response

    return uncached


def browser_timezone(get_response: Handler) -> Handler:
    def in_zone(request: HttpRequest) -> HttpResponse:
        zone = request.COOKIES.get("timezone")
        with timezone.override(zone if zone and zone in _known_zones() else None):
            return get_response(request)

    return in_zone
