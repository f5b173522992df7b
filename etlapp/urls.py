from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView, LogoutView, PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.urls import include, path

from etlapp.health import healthz
from monitor.views.home import home


class ChangePassword(SuccessMessageMixin, PasswordChangeView):
    template_name = "registration/password.html"
    success_url = "/"
    success_message = "Your password has been changed."


urlpatterns = [
    path("", home, name="home"),
    path("healthz", healthz, name="healthz"),
    path("api/v1/", include("monitor.api.urls")),
    path("login/", LoginView.as_view(), name="login"),
    path("logout/", login_not_required(LogoutView.as_view()), name="logout"),
    path("password/", ChangePassword.as_view(), name="password"),
    path("", include("etlapp.modeling.urls")),
    path("", include("monitor.urls")),
]
