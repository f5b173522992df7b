"""The form of the kind `sql`."""

from django import forms

from etlapp.workbench.forms.kinds.own_settings import KindForm


class SqlForm(KindForm):
    template = "workbench/forms/destinations/sql.html"

    table = forms.CharField(required=False, help_text="As orders, or with its schema as sales.orders.")
    empty_as_null = forms.BooleanField(label="Write empty text as NULL, except in the key", required=False)
    dropped_by_reader = forms.BooleanField(
        label="Its reader drops the table, and a delta may make it anew", required=False
    )
