"""Loadlight's routes, and some more that tell which roles their code holds."""

from concurrent.futures import ThreadPoolExecutor

from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path
from ninja import NinjaAPI

from etlapp import urls
from etlapp.access import acting
from etlapp.access.rights import NO_ROLE, VIEWER, route
from etlapp.access.roles import Role
from etlapp.api.access import BearerToken
from etlapp.api.refusals import answer_to
from etlapp.api.urls import api


def held():
    return " ".join(role for role in Role if acting.holds(role))


def page(request):
    return HttpResponse(held())


def streamed(request):
    return StreamingHttpResponse(f"{held()};" for _ in range(2))


def threaded(request):
    with ThreadPoolExecutor() as pool:
        return HttpResponse(pool.submit(held).result())


probes = NinjaAPI(auth=api.auth, urls_namespace="probes", openapi_url=None)
probes.add_exception_handler(Exception, answer_to)
probes.get("/declared", auth=BearerToken(VIEWER), url_name="declared")(lambda request: held())
probes.get("/undeclared", url_name="undeclared")(lambda request: held())

handler403 = urls.handler403
urlpatterns = [
    *urls.urlpatterns,
    route("declared/", page, VIEWER, name="declared"),
    path("undeclared/", page),
    route("streamed/", streamed, VIEWER, name="streamed"),
    route("threaded/", threaded, VIEWER, name="threaded"),
    *(
        route(f"probes/{each.pattern}", login_not_required(each.callback), NO_ROLE, name=f"probe_{each.name}")
        for each in probes.urls[0]
    ),
]
