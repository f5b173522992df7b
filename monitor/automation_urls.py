from django.urls import path

from monitor.views import alerts, chains, schedules

urlpatterns = [
    path("chains/", chains.chain_list, name="chains"),
    path("chains/-/runs/<int:number>/", chains.run_page, name="run"),
    path("chains/-/runs/<int:number>/cancel/", chains.cancel, name="cancel_run"),
    path("chains/-/runs/<int:number>/resume/", chains.resume, name="resume_run"),
    path("chains/<str:name>/", chains.chain_page, name="chain"),
    path("chains/<str:name>/start/", chains.start, name="start_chain"),
    path("schedules/preview/", schedules.preview, name="schedule_preview"),
    path("schedules/<str:kind>/<str:name>/", schedules.edit, name="schedule"),
    path("schedules/<str:kind>/<str:name>/pause/", schedules.pause, name="pause_schedule"),
    path("schedules/<str:kind>/<str:name>/resume/", schedules.resume, name="resume_schedule"),
    path("alerts/", alerts.channel_list, name="alerts"),
    path("alerts/new/", alerts.channel_form, name="new_channel"),
    path("alerts/<int:pk>/", alerts.channel_form, name="channel"),
    path("alerts/<int:pk>/test/", alerts.send_test, name="test_channel"),
    path("alerts/<int:pk>/delete/", alerts.delete, name="delete_channel"),
]
