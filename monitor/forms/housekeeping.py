from django import forms

from etlapp.loads.models import Retention


class RetentionForm(forms.ModelForm):
    class Meta:
        model = Retention
        fields = ["package_days", "rollback_days", "message_days"]
