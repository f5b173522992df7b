from typing import cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from etlapp.access.forms.tokens import TokenForm
from etlapp.access.models import Token

_FORMS_REMEMBERED = 50


def token_list(request: HttpRequest) -> HttpResponse:
    """A new secret is in this one answer. A redirect would have to keep it in a cookie or the session."""
    user, secret = cast(User, request.user), ""
    form = TokenForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        if _is_sent_again(request):
            messages.info(request, "That token has been created already. If you did not copy it, revoke it.")
            return redirect("access:tokens")
        secret, form = Token.issue(user, **form.cleaned_data), TokenForm()
    context = {"form": form, "secret": secret, "tokens": Token.objects.filter(user=user)}
    return render(request, "access/tokens/own.html", context)


def _is_sent_again(request: HttpRequest) -> bool:
    """A reload sends the form again. Django masks its CSRF token anew each time a form is shown."""
    form, sent = request.POST.get("csrfmiddlewaretoken"), request.session.get("token_forms", [])
    if form and form not in sent:
        request.session["token_forms"] = [form, *sent][:_FORMS_REMEMBERED]
    return form in sent


@require_POST
def revoke(request: HttpRequest, number: int) -> HttpResponse:
    _revoke(request, get_object_or_404(Token, pk=number, user=request.user))
    return redirect("access:tokens")


def all_tokens(request: HttpRequest) -> HttpResponse:
    tokens = Token.objects.select_related("user").order_by("user__username", "-pk")
    return render(request, "access/tokens/all.html", {"tokens": tokens})


@require_POST
def revoke_any(request: HttpRequest, number: int) -> HttpResponse:
    _revoke(request, get_object_or_404(Token, pk=number))
    return redirect("access:all_tokens")


def _revoke(request: HttpRequest, token: Token) -> None:
    token.revoke(request.user.get_username())
    messages.success(request, f'The token "{token}" is revoked.')
