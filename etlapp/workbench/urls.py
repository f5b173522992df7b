from django.urls import path

from etlapp.workbench.views import (
    chains,
    connections,
    drafts,
    flow_files,
    history,
    lineage,
    new_flow,
    object_actions,
    objects,
    search,
    simulation,
    source_check,
)
from etlapp.workbench.views.transformations import new, page, rules, samples

app_name = "workbench"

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
    path("loads/<str:name>/simulation/", simulation.of_load, name="simulate_load"),
    path("sources/-/start/", new_flow.choose, name="new_flow"),
    path("sources/-/start/tables/", new_flow.table_choices, name="table_choices"),
    path("sources/-/start/<int:number>/", new_flow.review, name="review_flow"),
    path("sources/-/upload/", new_flow.upload_source_file, name="upload_source_file"),
    path("sources/<str:name>/check/", source_check.check_source, name="check_source"),
    path("transformations/<str:name>/sample/", samples.sample_bar, name="sample"),
    path("transformations/<str:name>/sample/rule/", samples.rule_sample, name="rule_sample"),
    path("transformations/<str:name>/simulation/", simulation.of_transformation, name="simulate"),
    path("objects/<str:kind>/<str:name>/copy/", object_actions.copy_object, name="copy_object"),
    path("objects/<str:kind>/<str:name>/rename/", object_actions.rename_object, name="rename_object"),
    path("objects/<str:kind>/<str:name>/delete/", object_actions.delete_object, name="delete_object"),
    path("lineage/<str:name>/", lineage.lineage_page, name="lineage"),
]

for kind, singular in {
    "conversions": "conversion",
    "infoobjects": "infoobject",
    "infosources": "infosource",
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
