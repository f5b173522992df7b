from django.urls import path

from monitor.views import (
    actions,
    errands,
    loads,
    nodes,
    request_list,
    request_page,
    rows,
    store_contents,
    stores,
)

app_name = "monitor"
urlpatterns = [
    path("monitor/", request_list.request_list, name="requests"),
    path("monitor/<int:number>/", request_page.request_page, name="request"),
    path("monitor/<int:number>/packages/<int:package>/", nodes.package_steps, name="package"),
    path("monitor/<int:number>/messages/", nodes.message_list, name="messages"),
    path("monitor/<int:number>/messages/<int:message>/", nodes.message_detail, name="message"),
    path("monitor/<int:number>/decide/", actions.decide, name="decide"),
    path("monitor/<int:number>/cancel/", actions.cancel, name="cancel"),
    path("monitor/<int:number>/restart/", actions.restart, name="restart"),
    path("errands/<int:number>/", errands.errand_status, name="errand"),
    path("loads/", loads.load_list, name="loads"),
    path("loads/<str:name>/", loads.start_load, name="start"),
    path("stores/", stores.store_list, name="stores"),
    path("stores/<str:name>/", store_contents.contents, name="store"),
    path("stores/<str:name>/changes/", store_contents.contents, {"changes": True}, name="store_changes"),
    path("stores/<str:name>/requests/", stores.requests, name="store_requests"),
    path("stores/<str:name>/definition/", stores.definition, name="store_definition"),
    path("stores/<str:name>/row/", rows.row_form, name="row"),
]
