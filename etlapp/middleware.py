from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django_htmx.http import HttpResponseClientRedirect


class LoginMiddleware(LoginRequiredMiddleware):
    """Sends the whole window to the login page, where htmx would put that page inside a table."""

    def handle_no_permission(self, request: Any, view_func: Callable[..., Any]) -> Any:
        if not request.htmx:
            return super().handle_no_permission(request, view_func)
        login = redirect_to_login(request.htmx.current_url_abs_path or "/")
        return HttpResponseClientRedirect(login.url)
