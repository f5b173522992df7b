from django.urls import path

from monitor.views import lineage, objects

urlpatterns = [
    path("objects/<str:kind>/<str:name>/copy/", objects.copy_object, name="copy_object"),
    path("objects/<str:kind>/<str:name>/rename/", objects.rename_object, name="rename_object"),
    path("objects/<str:kind>/<str:name>/delete/", objects.delete_object, name="delete_object"),
    path("fields/<str:name>/", lineage.lineage_page, name="lineage"),
]
