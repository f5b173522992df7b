"""Reading the query of a page's address."""

from django.http import HttpRequest


def asked_number(request: HttpRequest, name: str, least: int = 0) -> int:
    """Of the address's query. Anything that is no number counts as `least`."""
    text = request.GET.get(name, "")
    return max(least, int(text)) if text.isdecimal() and len(text) < 13 else least
