from typing import Any

from django import template

from etlapp.ui.diff import side_by_side

register = template.Library()


@register.inclusion_tag("ui/diff.html")
def diff(old: str, new: str, old_title: str, new_title: str, is_whole: bool = False) -> dict[str, Any]:
    return {"rows": side_by_side(old, new, is_whole), "old_title": old_title, "new_title": new_title}
