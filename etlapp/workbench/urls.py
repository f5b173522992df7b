from django.urls import path

from etlapp.workbench.views import chains, connections, drafts, flow_files, history, objects, search
from etlapp.workbench.views.transformations import new, page, rules
from routines import views

app_name = "modeling"

urlpatterns = [
    path("connections/", connections.connection_list, name="connections"),
    path("connections/-/new/", connections.connection_page, name="new_connections"),
    path("connections/<str:name>/", connections.connection_page, name="connection"),
    path("transformations/", page.transformation_list, name="transformations"),
    path("transformations/-/new/", new.new_transformation, name="new_transformations"),
    path("transformations/<str:name>/", page.transformation_page, name="transformation"),
    path("transformations/<str:name>/rule/", rules.rule_panel, name="rule"),
    path("transformations/<str:name>/proposals/", page.apply_button, name="proposals"),
    path("transformations/<str:name>/groups/", page.change_groups, name="groups"),
    path("transformations/<str:name>/expert/", views.create_expert_routine, name="create_expert"),
    path("transformations/<str:name>/routines/<str:kind>/", views.editor, name="routine"),
    path("transformations/<str:name>/routines/<str:kind>/delete/", views.delete, name="delete_routine"),
    path("chains/-/preview/", chains.preview, name="chain_preview"),
    path("search/", search.search_page, name="search"),
    path("history/", history.all_changes, name="changes"),
    path("history/<str:kind>/<str:name>/", history.object_history, name="history"),
    path("flow-files/", flow_files.import_and_export, name="flow_files"),
    path("flow-files/export/", flow_files.export, name="export"),
    path("flow-files/import/", flow_files.import_file, name="import"),
    path("drafts/<int:pk>/check/", drafts.check, name="check"),
    path("drafts/<int:pk>/activate/", drafts.activate, name="activate"),
    path("drafts/<int:pk>/discard/", drafts.discard, name="discard"),
    path("drafts/<int:pk>/replaced/<int:replaced_pk>/", drafts.settle_replaced, name="replaced"),
]

for kind, singular in {
    "conversions": "conversion",
    "infoobjects": "infoobject",
    "infosources": "infosource",
    "libraries": "library",
    "meanings": "meaning",
    "sources": "source",
}.items():
    urlpatterns += [
        path(f"{kind}/", objects.object_list, {"kind": kind}, name=kind),
        path(f"{kind}/-/new/", objects.object_page, {"kind": kind}, name=f"new_{kind}"),
        path(f"{kind}/<str:name>/", objects.object_page, {"kind": kind}, name=singular),
    ]

# The monitor has the lists and pages of these kinds.
for kind, singular in {
    "chains": "chain",
    "destinations": "destination",
    "loads": "load",
    "stores": "store",
}.items():
    urlpatterns += [
        path(f"{kind}/-/new/", objects.object_page, {"kind": kind}, name=f"new_{kind}"),
        path(f"{kind}/<str:name>/edit/", objects.object_page, {"kind": kind}, name=f"edit_{singular}"),
    ]
