from etlapp.access.rights import ADMINISTRATOR, OPERATOR, VIEWER, route
from etlapp.admin.pages import housekeeping, system

app_name = "admin"
urlpatterns = [
    route(
        "monitor/housekeeping/",
        housekeeping.settings_form,
        VIEWER,
        to_post=ADMINISTRATOR,
        name="housekeeping",
    ),
    route("monitor/housekeeping/run/", housekeeping.run_now, OPERATOR, name="keep_house"),
    route("monitor/housekeeping/space/", housekeeping.space, VIEWER, name="space"),
    route("system/", system.system_page, ADMINISTRATOR, name="system"),
]
