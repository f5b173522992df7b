"""Naming an object, linking to it, and what can be done to it."""

from typing import Any

from django import template
from django.utils.html import format_html

from etlapp.modeling.kinds import describe, noun
from etlapp.modeling.models import Definition
from etlapp.ui.links import form_of, page_of
from etlcore.definitions.flow import Reference

register = template.Library()
register.filter("noun", noun)
register.filter("describe", describe)
register.filter("page_url", page_of)
register.filter("form_url", form_of)


@register.filter
def object_link(reference: Reference) -> str:
    return format_html('<a href="{}">{}</a>', page_of(reference), reference.name)


@register.inclusion_tag("ui/objects/drafts.html")
def drafts_among(kind: str) -> dict[str, Any]:
    """For the lists that otherwise show only what is active."""
    return {"drafts": Definition.objects.filter(kind=kind, has_draft=True).defer("draft")}


@register.inclusion_tag("ui/objects/actions.html")
def object_actions(kind: str, name: str) -> dict[str, Any]:
    return {"definition": Definition.objects.get(kind=kind, name=name)}
