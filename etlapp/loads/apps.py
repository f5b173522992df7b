from django.apps import AppConfig

from etlapp.loads.jobs.isolation import confinement
from etlcore.sandbox.confinement import confine_children


class LoadsConfig(AppConfig):
    name = "etlapp.loads"
    label = "loadlight_loads"

    def ready(self) -> None:
        confine_children(confinement())
