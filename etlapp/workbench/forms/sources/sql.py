"""The form of the kind `sql`."""

from typing import Any

from django import forms

from etlapp.ui.editing.code_field import CodeField
from etlapp.workbench.forms.kinds.own_settings import KindForm
from etlcore.sources.sql.spec import SqlSource


class SqlForm(KindForm):
    template = "workbench/forms/sources/sql.html"

    reads = forms.ChoiceField(choices={"table": "A table or view", "query": "A query"}, initial="table")
    table = forms.CharField(required=False, help_text="As orders, or with its schema as sales.orders.")
    query = CodeField("sql", lines=6, required=False)

    def initial_from(self, spec: SqlSource) -> dict[str, Any]:
        return super().initial_from(spec) | {"reads": "query" if spec.query else "table"}

    def settings(self, data: dict[str, Any]) -> dict[str, Any]:
        return {data["reads"]: data[data["reads"]]}
