from django.urls import path

from etlapp.admin.pages import housekeeping, system

app_name = "admin"
urlpatterns = [
    path("monitor/housekeeping/", housekeeping.settings_form, name="housekeeping"),
    path("monitor/housekeeping/run/", housekeeping.run_now, name="keep_house"),
    path("monitor/housekeeping/space/", housekeeping.space, name="space"),
    path("system/", system.system_page, name="system"),
]
