from django import forms

from etlcore.checks.schedules import CRON_HELP, check_schedule
from etlcore.definitions.schedules import Schedule


class ScheduleForm(forms.Form):
    cron = forms.CharField(
        label="Cron expression",
        help_text=CRON_HELP,
        widget=forms.TextInput({"class": "mono", "autofocus": True, "list": "usual-schedules"}),
    )
    time_zone = forms.CharField(widget=forms.TextInput({"list": "time-zones"}))

    def clean(self) -> None:
        if not self.errors:
            for problem in check_schedule((), self.schedule):
                self.add_error(str(problem.path[0]), problem.text)

    @property
    def schedule(self) -> Schedule:
        return Schedule(**self.cleaned_data)
