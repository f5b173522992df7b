from django.urls import path
from django.views.generic import TemplateView

app_name = "monitor"
_page = TemplateView.as_view(template_name="base.html")
urlpatterns = [
    path("monitor/", _page, name="requests"),
    path("monitor/<int:number>/", _page, name="request"),
    path("loads/", _page, name="loads"),
    path("loads/<str:name>/start/", _page, name="start"),
    path("stores/", _page, name="stores"),
    path("stores/<str:name>/", _page, name="store"),
]
