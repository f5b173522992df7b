"""The form of the kind `python`."""

from etlapp.ui.editing.code_field import CodeField
from etlapp.workbench.forms.kinds.own_settings import KindForm
from etlcore.routines.catalog import TEMPLATES


class PythonForm(KindForm):
    template = "workbench/forms/sources/python.html"

    extractor = CodeField("python", lines=16, initial=TEMPLATES["extract"], required=False)
