from django.apps import AppConfig


class ModelingConfig(AppConfig):
    name = "etlapp.modeling"
    label = "loadlight_modeling"
