"""The tags that every page may use."""

from functools import cache
from typing import Any

from django import template
from django.urls import NoReverseMatch, reverse
from django.utils.html import format_html
from lucide.templatetags.lucide import lucide

register = template.Library()

SECTIONS = {
    "Monitor": "monitor:requests",
    "Loads": "monitor:loads",
    "Chains": "monitor:chains",
    "Alerts": "monitor:alerts",
    "Sources": "modeling:sources",
    "Transformations": "modeling:transformations",
    "Stores": "monitor:stores",
    "Destinations": "monitor:destinations",
    "InfoObjects": "modeling:infoobjects",
    "Meanings": "modeling:meanings",
    "Conversions": "modeling:conversions",
    "Libraries": "modeling:libraries",
}

# Each status has a shape of its own, so that none depends on colour.
STATUS_ICONS = {
    "green": "circle-check",
    "yellow": "triangle-alert",
    "red": "square-x",
    "running": "loader-circle",
    "info": "info",
    "neutral": "circle-dashed",
}
MESSAGE_TONES = {"success": "green", "warning": "yellow", "error": "red"}


@register.simple_tag
@cache
def icon(name: str, size: int = 16) -> str:
    return lucide(name, size=size, aria_hidden="true", **{"class": "icon"})


@register.simple_tag
def status(tone: str, word: str = "", plain: bool = False) -> str:
    return format_html(
        '<span class="status {}{}">{}<span>{}</span></span>',
        tone,
        " plain" if plain else "",
        status_icon(tone),
        word or tone.capitalize(),
    )


@register.simple_tag
def status_icon(tone: str) -> str:
    return icon(STATUS_ICONS[tone])


@register.filter
def message_tone(level_tag: str) -> str:
    return MESSAGE_TONES.get(level_tag, "info")


@register.inclusion_tag("components/navigation.html", takes_context=True)
def navigation(context: template.Context) -> dict[str, Any]:
    links = []
    for label, name in SECTIONS.items():
        try:
            url = reverse(name)
        except NoReverseMatch:
            continue
        links.append({"label": label, "url": url, "is_current": context["request"].path.startswith(url)})
    return {"links": links}
