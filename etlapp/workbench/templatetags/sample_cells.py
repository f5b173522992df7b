"""A rule's values on the sample as HTML."""

from django import template
from django.utils.html import format_html, format_html_join

from etlapp.ui.templatetags.simulation import value_html
from etlapp.workbench.views.transformations.sample_values import Cell

register = template.Library()

_OUTCOMES = {
    "waiting": ("neutral", "Running…"),
    "skipped": ("neutral", "Record skipped"),
    "warning": ("yellow", "Warning"),
    "rejected": ("red", "Rejected"),
    "stopped": ("red", "Stops the package"),
    "invalid": ("red", "Invalid rule"),
}
_INPUTS_SHOWN = 3


@register.simple_tag
def sample_inputs(cell: Cell) -> str:
    values = [
        (field.name, value_html(text, field.type.is_number)) for field, text in cell.inputs[:_INPUTS_SHOWN]
    ]
    more = ", …" if cell.inputs[_INPUTS_SHOWN:] else ""
    return format_html("{}{}", format_html_join(", ", '<span title="{}">{}</span>', values), more)


@register.simple_tag
def sample_result(cell: Cell) -> str:
    text, outcome, note = cell.value
    value = value_html(text, cell.target.type.is_number) if outcome in ("", "warning") else ""
    mark = format_html(' <span class="tag {}">{}</span>', *_OUTCOMES[outcome]) if outcome else ""
    return format_html('<b title="{}">{}{}</b>', note or text, value, mark)
