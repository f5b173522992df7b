from etlapp.access.rights import DEVELOPER, MODELLER, OPERATOR, VIEWER, route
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
    route("connections/", connections.connection_list, VIEWER, name="connections"),
    route("connections/-/new/", connections.connection_page, DEVELOPER, name="new_connections"),
    route(
        "connections/<str:name>/", connections.connection_page, VIEWER, to_post=DEVELOPER, name="connection"
    ),
    route("transformations/", page.transformation_list, VIEWER, name="transformations"),
    route("transformations/-/new/", new.new_transformation, MODELLER, name="new_transformations"),
    route("transformations/<str:name>/", page.transformation_page, VIEWER, name="transformation"),
    route("transformations/<str:name>/rule/", rules.rule_panel, VIEWER, to_post=MODELLER, name="rule"),
    route("transformations/<str:name>/proposals/", page.apply_button, MODELLER, name="proposals"),
    route("transformations/<str:name>/groups/", page.change_groups, MODELLER, name="groups"),
    route("chains/-/preview/", chains.preview, VIEWER, name="chain_preview"),
    route("search/", search.search_page, VIEWER, name="search"),
    route("history/", history.all_changes, VIEWER, name="changes"),
    route("history/<str:kind>/<str:name>/", history.object_history, VIEWER, to_post=MODELLER, name="history"),
    route("flow-files/", flow_files.import_and_export, VIEWER, name="flow_files"),
    route("flow-files/export/", flow_files.export, VIEWER, name="export"),
    route("flow-files/import/", flow_files.import_file, MODELLER, name="import"),
    route("drafts/<int:pk>/check/", drafts.check, MODELLER, name="check"),
    route("drafts/<int:pk>/activate/", drafts.activate, MODELLER, name="activate"),
    route("drafts/<int:pk>/discard/", drafts.discard, MODELLER, name="discard"),
    route("drafts/<int:pk>/replaced/<int:replaced_pk>/", drafts.restore_or_drop, MODELLER, name="replaced"),
    route("loads/<str:name>/simulation/", simulation.of_load, MODELLER, name="simulate_load"),
    route("sources/-/start/", new_flow.choose, MODELLER, name="new_flow"),
    route("sources/-/start/tables/", new_flow.table_choices, MODELLER, name="table_choices"),
    route("sources/-/start/<int:number>/", new_flow.review, MODELLER, name="review_flow"),
    route("sources/-/upload/", new_flow.upload_source_file, MODELLER, name="upload_source_file"),
    route(
        "sources/<str:name>/check/",
        source_check.check_source,
        VIEWER,
        to_post=OPERATOR + MODELLER,
        name="check_source",
    ),
    route("transformations/<str:name>/sample/", samples.sample_bar, MODELLER, name="sample"),
    route("transformations/<str:name>/sample/rule/", samples.rule_sample, MODELLER, name="rule_sample"),
    route("transformations/<str:name>/simulation/", simulation.of_transformation, MODELLER, name="simulate"),
    route("objects/<str:kind>/<str:name>/copy/", object_actions.copy_object, MODELLER, name="copy_object"),
    route(
        "objects/<str:kind>/<str:name>/rename/", object_actions.rename_object, MODELLER, name="rename_object"
    ),
    route(
        "objects/<str:kind>/<str:name>/delete/", object_actions.delete_object, MODELLER, name="delete_object"
    ),
    route("lineage/<str:name>/", lineage.lineage_page, VIEWER, name="lineage"),
]

for kind, singular in {
    "conversions": "conversion",
    "infoobjects": "infoobject",
    "infosources": "infosource",
    "meanings": "meaning",
    "sources": "source",
}.items():
    urlpatterns += [
        route(f"{kind}/", objects.object_list, VIEWER, name=kind, kind=kind),
        route(f"{kind}/-/new/", objects.object_page, MODELLER, name=f"new_{kind}", kind=kind),
        route(f"{kind}/<str:name>/", objects.object_page, VIEWER, to_post=MODELLER, name=singular, kind=kind),
    ]

# The monitor has the lists and pages of these kinds.
for kind, singular in {
    "chains": "chain",
    "destinations": "destination",
    "loads": "load",
    "stores": "store",
}.items():
    urlpatterns += [
        route(f"{kind}/-/new/", objects.object_page, MODELLER, name=f"new_{kind}", kind=kind),
        route(
            f"{kind}/<str:name>/edit/",
            objects.object_page,
            VIEWER,
            to_post=MODELLER,
            name=f"edit_{singular}",
            kind=kind,
        ),
    ]
