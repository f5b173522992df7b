from django import forms

from etlapp.access.models.tokens import DEFAULT_DAYS, MOST_DAYS


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What will use it, such as the scheduler's host.")
    days = forms.IntegerField(
        label="Valid for (days)",
        initial=DEFAULT_DAYS,
        required=False,
        min_value=1,
        max_value=MOST_DAYS,
        help_text="An alert goes out two weeks before it expires.",
    )

    def clean_days(self) -> int:
        return self.cleaned_data["days"] or DEFAULT_DAYS
