from django.urls import path

from routines import libraries, views
from routines.run_on_sample import run_on_sample

app_name = "routines"
urlpatterns = [
    path("transformations/<str:name>/expert/", views.create_expert_routine, name="create_expert"),
    path("transformations/<str:name>/routines/<str:kind>/", views.editor, name="routine"),
    path("transformations/<str:name>/routines/<str:kind>/delete/", views.delete, name="delete_routine"),
    path("transformations/<str:name>/sample/run/<str:kind>/", run_on_sample, name="run_on_sample"),
    path("libraries/", libraries.library_list, name="libraries"),
    path("libraries/-/new/", libraries.library_page, name="new_libraries"),
    path("libraries/<str:name>/", libraries.library_page, name="library"),
]
