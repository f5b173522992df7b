from django.urls import path

from monitor.views import samples, simulation

urlpatterns = [
    path("transformations/<str:name>/sample/", samples.sample_bar, name="sample"),
    path("transformations/<str:name>/sample/rule/", samples.rule_sample, name="rule_sample"),
    path("transformations/<str:name>/sample/run/<str:kind>/", samples.run_on_sample, name="run_on_sample"),
    path("transformations/<str:name>/simulation/", simulation.of_transformation, name="simulate"),
    path("loads/<str:name>/simulation/", simulation.of_load, name="simulate_load"),
]
