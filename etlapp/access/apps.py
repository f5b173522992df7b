from django.apps import AppConfig


class AccessConfig(AppConfig):
    name = "etlapp.access"
    label = "loadlight_access"
