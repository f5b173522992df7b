from typing import Any

from django import forms

from etlapp.loads.models import Retention
from etlapp.loads.models.retention import LEAST_DAYS, MOST_DAYS


class RetentionForm(forms.ModelForm):
    class Meta:
        model = Retention
        fields = ["package_days", "rollback_days", "message_days"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for field in self.fields.values():  # Django takes the limits from the column's type.
            field.widget.attrs |= {"min": LEAST_DAYS, "max": MOST_DAYS}
