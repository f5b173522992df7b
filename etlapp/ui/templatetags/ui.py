"""The tags that every page may use."""

from functools import cache, lru_cache
from typing import Any

from django import template
from django.conf import settings
from django.urls import reverse
from django.utils.html import format_html
from lucide.templatetags.lucide import lucide

register = template.Library()

SECTIONS = {"Data flow": "home", "Monitor": "monitor:requests", "Loads": "monitor:loads"}
# Each menu has groups of links, with a line between them.
MENUS = {
    "Model": [
        {
            "Sources": "workbench:sources",
            "Transformations": "workbench:transformations",
            "InfoSources": "workbench:infosources",
            "Stores": "monitor:stores",
            "Destinations": "monitor:destinations",
            "Connections": "workbench:connections",
        },
        {
            "InfoObjects": "workbench:infoobjects",
            "Meanings": "workbench:meanings",
            "Conversions": "workbench:conversions",
            "Libraries": "routines:libraries",
        },
        {"History": "workbench:changes", "Import and export": "workbench:flow_files"},
    ],
    "Operate": [{"Chains": "monitor:chains", "Alerts": "monitor:alerts"}],
}

# Each status has a shape of its own, so that none depends on colour.
STATUS_ICONS = {
    "green": "circle-check",
    "yellow": "triangle-alert",
    "red": "square-x",
    "running": "loader-circle",
    "info": "info",
    "neutral": "circle-dashed",
    "deleted": "trash-2",
    "undone": "undo-2",
    "outdated": "hourglass",
}
MESSAGE_TONES = {"success": "green", "warning": "yellow", "error": "red"}


@register.simple_tag
@cache
def icon(name: str, size: int = 16) -> str:
    return lucide(name, size=size, aria_hidden="true", **{"class": "icon"})


@register.simple_tag
@lru_cache(256)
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


@register.simple_tag
def max_upload_mb() -> int:
    return settings.MAX_UPLOAD_MB


@register.filter
def message_tone(level_tag: str) -> str:
    return MESSAGE_TONES.get(level_tag, "info")


@register.inclusion_tag("ui/navigation.html", takes_context=True)
def navigation(context: template.Context) -> dict[str, Any]:
    path, menus = context["request"].path, []
    for label, sections in MENUS.items():
        groups = [_links(group, path) for group in sections]
        is_current = any(link["is_current"] for group in groups for link in group)
        menus.append({"label": label, "groups": groups, "is_current": is_current})
    return {"links": _links(SECTIONS, path), "menus": menus}


def _links(sections: dict[str, str], path: str) -> list[dict[str, Any]]:
    urls = {label: reverse(name) for label, name in sections.items()}
    return [
        {"label": label, "url": url, "is_current": path == url or (url != "/" and path.startswith(url))}
        for label, url in urls.items()
    ]
