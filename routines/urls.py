from etlapp.access.rights import DEVELOPER, VIEWER, route
from routines import libraries, views
from routines.run_on_sample import run_on_sample

app_name = "routines"
urlpatterns = [
    route("transformations/<str:name>/expert/", views.create_expert_routine, DEVELOPER, name="create_expert"),
    route(
        "transformations/<str:name>/routines/<str:kind>/",
        views.editor,
        VIEWER,
        to_post=DEVELOPER,
        name="routine",
    ),
    route(
        "transformations/<str:name>/routines/<str:kind>/delete/",
        views.delete,
        DEVELOPER,
        name="delete_routine",
    ),
    route(
        "transformations/<str:name>/sample/run/<str:kind>/", run_on_sample, DEVELOPER, name="run_on_sample"
    ),
    route("libraries/", libraries.library_list, VIEWER, name="libraries"),
    route("libraries/-/new/", libraries.library_page, DEVELOPER, name="new_libraries"),
    route("libraries/<str:name>/", libraries.library_page, VIEWER, to_post=DEVELOPER, name="library"),
]
