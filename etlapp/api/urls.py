from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import URLPattern, re_path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.operation import Operation

from etlapp.access.rights import NO_ROLE, VIEWER, needing, route
from etlapp.api import chains, error_stack, loads, repairs, requests
from etlapp.api.access import BearerToken
from etlapp.api.refusals import answer_to, refusal, unauthorized

View = Callable[..., HttpResponse]


class _Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Generated clients name their methods by it, so it must not change when a module moves."""
        return operation.view_func.__name__


api = _Api(
    title="Loadlight API",
    version="1",
    description="Run and watch loads and chains, read messages, decide and repair. Every call needs a token.",
    auth=BearerToken(None),  # For an operation that declares no role.
    urls_namespace="api",
    openapi_url=None,
    docs_url=None,
)
for module in (requests, loads, repairs, error_stack, chains):
    api.add_router("", module.router)
for kind in (Exception, Http404, HttpError, PermissionDenied, ValidationError):
    api.add_exception_handler(kind, answer_to)  # type: ignore[arg-type]


def _for_scripts(view: View) -> View:
    """It answers in JSON, and never with a way to the login page."""

    @wraps(view)
    def answer(request: HttpRequest, **arguments: Any) -> HttpResponse:
        response = view(request, **arguments)
        if response.status_code != 405:
            return response
        refused = refusal(405, f"{request.path} takes {response['Allow']}, not {request.method}.")
        refused["Allow"] = response["Allow"]
        return refused

    return login_not_required(csrf_exempt(never_cache(answer)))


def description(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated and not BearerToken(NO_ROLE)(request):
        return unauthorized()
    return JsonResponse(api.get_openapi_schema(path_prefix=reverse("api:api-root")))


def reference(request: HttpRequest) -> HttpResponse:
    options = {"url": reverse("api:description"), "validatorUrl": None, "defaultModelsExpandDepth": -1}
    return render(request, "api/reference.html", {"options": options})


def unknown(request: HttpRequest) -> HttpResponse:
    return refusal(404, f"There is no operation at {request.path}. {reverse('api:reference')} lists them.")


app_name = "api"
urlpatterns = [
    # An operation's user is known only once its token is read, so its `auth` has its role.
    *(
        route(str(each.pattern), _for_scripts(each.callback), NO_ROLE, name=str(each.name))
        for each in api.urls[0]
        if isinstance(each, URLPattern) and each.name != "api-root"
    ),
    route("openapi.json", _for_scripts(description), NO_ROLE, name="description"),
    route("docs", reference, VIEWER, name="reference"),
    route("", _for_scripts(unknown), NO_ROLE, name="api-root"),
    re_path(r"^.+$", needing(_for_scripts(unknown), NO_ROLE), name="unknown"),
]
