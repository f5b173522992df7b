from typing import Any, cast

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.models import User
from django.contrib.auth.views import PasswordChangeView
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from etlapp.access import users
from etlapp.access.forms.users import NewUserForm, RolesForm
from etlapp.access.roles import roles_of
from etlcore.errors import LoadlightError


def user_list(request: HttpRequest) -> HttpResponse:
    everyone = User.objects.prefetch_related("groups").order_by("-is_active", Lower("username"))
    context = {"rows": [(each, roles_of(each)) for each in everyone], "locked": users.locked_names()}
    return render(request, "access/users/list.html", context)


def new_user(request: HttpRequest) -> HttpResponse:
    form = NewUserForm(_posted(request))
    if form.is_valid():
        name, password, roles = (form.cleaned_data[key] for key in ("username", "password1", "roles"))
        users.create(name, password, roles, request.user.get_username())
        messages.success(request, f"Created {name}.")
        return redirect("access:users")
    return render(request, "access/users/new.html", {"form": form})


def user_page(request: HttpRequest, pk: int) -> HttpResponse:
    member = get_object_or_404(User, pk=pk)
    form = RolesForm(_posted(request), initial={"roles": roles_of(member)})
    if form.is_valid():
        try:
            users.set_roles(member, form.cleaned_data["roles"], request.user.get_username())
        except LoadlightError as error:
            form.add_error("roles", str(error))
        else:
            messages.success(request, f"Saved the roles of {member.username}.")
            return redirect("home" if member == request.user and not member.is_superuser else "access:users")
    context = {"member": member, "form": form, "locked": users.locked_names()}
    return render(request, "access/users/page.html", context)


def reset_password(request: HttpRequest, pk: int) -> HttpResponse:
    member = get_object_or_404(User, pk=pk)
    form = SetPasswordForm(member, _posted(request))
    if form.is_valid():
        revoked = users.set_password(member, form.cleaned_data["new_password1"], request.user.get_username())
        if member == request.user:
            update_session_auth_hash(request, member)
        messages.success(request, f"{member.username} has a new password.{users.revoked_in_words(revoked)}")
        return redirect("access:user", pk)
    return render(request, "access/users/reset_password.html", {"member": member, "form": form})


@require_POST
def set_active(request: HttpRequest, pk: int) -> HttpResponse:
    member, is_active = get_object_or_404(User, pk=pk), "deactivate" not in request.POST
    try:
        users.set_active(member, is_active, request.user.get_username())
        messages.success(request, f"{member.username} is {'active' if is_active else 'deactivated'}.")
    except LoadlightError as error:
        messages.error(request, str(error))
    return redirect("access:user", pk)


@require_POST
def unlock(request: HttpRequest, pk: int) -> HttpResponse:
    member = get_object_or_404(User, pk=pk)
    users.unlock(member, request.user.get_username())
    messages.success(request, f"{member.username} is unlocked.")
    return redirect("access:user", pk)


class ChangeOwnPassword(PasswordChangeView):
    template_name = "access/password.html"

    def form_valid(self, form: Any) -> HttpResponse:
        user = cast(User, self.request.user)
        users.set_password(user, form.cleaned_data["new_password1"], user.username, is_reset=False)
        update_session_auth_hash(self.request, user)
        messages.success(self.request, "Your password has been changed.")
        return redirect("home")


def _posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None
