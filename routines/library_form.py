import re

from etlapp.ui.editing.code_field import CodeField
from etlapp.ui.editing.object_form import ObjectForm
from etlcore.definitions.transformations import Library
from etlcore.routines.catalog import TEMPLATES


class LibraryForm(ObjectForm):
    purpose = "A library is a Python module that routines import by its name."
    icon = "library"
    columns = ("Defines",)
    name_help = 'Routines use it as "import name".'
    editors = {(): "code"}

    code = CodeField("python", lines=26, initial=TEMPLATES["library"])

    @staticmethod
    def summary(spec: Library) -> tuple[str, ...]:
        return (", ".join(re.findall(r"^(?:def|class) (\w+)", spec.code, re.MULTILINE)),)

    def result(self) -> Library:
        return Library(code=self.cleaned_data["code"])
