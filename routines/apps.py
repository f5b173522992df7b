from django.apps import AppConfig


class RoutinesConfig(AppConfig):
    name = "routines"
    label = "loadlight_routines"
