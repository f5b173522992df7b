from urllib.parse import urlencode

from django.urls import reverse

from etlcore.definitions.flow import Reference

_PAGES = {
    "chains": "modeling:chain",
    "connections": "modeling:connection",
    "conversions": "modeling:conversion",
    "destinations": "monitor:destination",
    "infoobjects": "modeling:infoobject",
    "libraries": "modeling:library",
    "loads": "monitor:start",
    "meanings": "modeling:meaning",
    "sources": "modeling:source",
    "stores": "monitor:store",
    "transformations": "modeling:transformation",
}


def page_of(reference: Reference, **query: str) -> str:
    """Empty for a kind that has no page."""
    if reference.kind not in _PAGES:
        return ""
    return with_query(reverse(_PAGES[reference.kind], args=[reference.name]), **query)


def with_query(url: str, **query: str) -> str:
    given = urlencode({key: value for key, value in query.items() if value})
    return f"{url}?{given}" if given else url
