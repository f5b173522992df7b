from django.apps import AppConfig


class MonitorConfig(AppConfig):
    name = "monitor"
    label = "loadlight_monitor"
