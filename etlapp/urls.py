from django.contrib.auth.decorators import login_not_required
from django.urls import include, path

from etlapp.access.views.logins import Login, Logout
from etlapp.access.views.users import ChangeOwnPassword
from etlapp.admin.health import healthz
from monitor.views.home import home

handler403 = "etlapp.access.views.refusals.forbidden"

urlpatterns = [
    path("", home, name="home"),
    path("healthz", healthz, name="healthz"),
    path("api/v1/", include("etlapp.api.urls")),
    path("login/", Login.as_view(), name="login"),
    path("logout/", login_not_required(Logout.as_view()), name="logout"),
    path("password/", ChangeOwnPassword.as_view(), name="password"),
    path("", include("etlapp.access.urls")),
    path("", include("etlapp.workbench.urls")),
    path("", include("routines.urls")),
    path("", include("monitor.urls")),
    path("", include("etlapp.admin.pages.urls")),
]
