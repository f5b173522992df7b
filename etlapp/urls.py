from django.contrib.auth.decorators import login_not_required
from django.urls import include, path

from etlapp.access.rights import NO_ROLE, VIEWER, route
from etlapp.access.views.logins import Login, Logout
from etlapp.access.views.users import ChangeOwnPassword
from etlapp.admin.health import healthz
from monitor.views.home import home

handler403 = "etlapp.access.views.refusals.forbidden"

urlpatterns = [
    route("", home, VIEWER, name="home"),
    route("healthz", healthz, NO_ROLE, name="healthz"),
    path("api/v1/", include("etlapp.api.urls")),
    route("login/", Login.as_view(), NO_ROLE, name="login"),
    route("logout/", login_not_required(Logout.as_view()), NO_ROLE, name="logout"),
    route("password/", ChangeOwnPassword.as_view(), NO_ROLE, name="password"),
    path("", include("etlapp.access.urls")),
    path("", include("etlapp.workbench.urls")),
    path("", include("routines.urls")),
    path("", include("monitor.urls")),
    path("", include("etlapp.admin.pages.urls")),
]
