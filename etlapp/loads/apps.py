from django.apps import AppConfig

from etlapp.loads.isolation import confinement
from etlcore.routines.confinement import confine_children


class LoadsConfig(AppConfig):
    name = "etlapp.loads"
    label = "loadlight_loads"

    def ready(self) -> None:
        confine_children(confinement())
