from typing import Any

from django import template

from etlapp.modeling.models import Definition
from etlapp.modeling.views.links import form_of

register = template.Library()


@register.inclusion_tag("monitor/objects/drafts.html")
def drafts_among(kind: str) -> dict[str, Any]:
    """For the lists that otherwise show only what is active."""
    drafts = Definition.objects.filter(kind=kind, has_draft=True).defer("draft")
    return {"drafts": [(definition, form_of(definition.reference)) for definition in drafts]}


@register.inclusion_tag("monitor/objects/actions.html")
def object_actions(kind: str, name: str) -> dict[str, Any]:
    definition = Definition.objects.get(kind=kind, name=name)
    return {"definition": definition, "form_url": form_of(definition.reference)}
