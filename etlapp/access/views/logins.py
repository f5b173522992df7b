from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView, LogoutView
from django.db import transaction
from django.http import HttpRequest, HttpResponse

from etlapp.access import audit, users


class Login(LoginView):
    template_name = "access/login.html"

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        self._locked_before = users.locked_names()
        return super().post(request, *args, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        with transaction.atomic():
            _record(form.get_user().username, "Logged in")
            return super().form_valid(form)

    def form_invalid(self, form: Any) -> HttpResponse:
        """An unknown name may be a password in the wrong box. Tries while locked could fill the log."""
        name = form.cleaned_data.get("username", "")
        if name not in self._locked_before and User.objects.filter(username=name).exists():
            with transaction.atomic():
                _record(
                    name, "Login refused, and locked" if name in users.locked_names() else "Login refused"
                )
        return super().form_invalid(form)


class Logout(LogoutView):
    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with transaction.atomic():
            if request.user.is_authenticated:
                _record(request.user.get_username(), "Logged out")
            return super().post(request, *args, **kwargs)


def _record(name: str, detail: str) -> None:
    audit.record(audit.Action.LOGIN, name, f'User "{name}"', detail)
