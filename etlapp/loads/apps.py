from django.apps import AppConfig


class LoadsConfig(AppConfig):
    name = "etlapp.loads"
    label = "loadlight_loads"
