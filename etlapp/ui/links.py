"""Where each kind of object is shown, edited and listed."""

from urllib.parse import urlencode

from django.urls import reverse

from etlapp.modeling.models import Definition
from etlcore.definitions.flow import Reference

_PAGES = {
    "chains": "monitor:chain",
    "connections": "modeling:connection",
    "conversions": "modeling:conversion",
    "destinations": "monitor:destination",
    "infoobjects": "modeling:infoobject",
    "infosources": "modeling:infosource",
    "libraries": "modeling:library",
    "loads": "monitor:load",
    "meanings": "modeling:meaning",
    "sources": "modeling:source",
    "stores": "monitor:store",
    "transformations": "modeling:transformation",
}
# The monitor has the pages and lists of these kinds, for those that are active. Their forms stand apart.
_FORMS = {
    "chains": "modeling:edit_chain",
    "destinations": "modeling:edit_destination",
    "loads": "modeling:edit_load",
    "stores": "modeling:edit_store",
}


def list_of(kind: str) -> str:
    """The name of the URL."""
    return f"monitor:{kind}" if kind in _FORMS else f"modeling:{kind}"


def page_of(reference: Reference, **query: str) -> str:
    return with_query(reverse(_PAGES[reference.kind], args=[reference.name]), **query)


def form_of(reference: Reference) -> str:
    """Where it is edited, which an object that is not active yet has too."""
    return reverse(_FORMS.get(reference.kind, _PAGES[reference.kind]), args=[reference.name])


def page_for(definition: Definition) -> str:
    is_shown = definition.active_id is not None
    return page_of(definition.reference) if is_shown else form_of(definition.reference)


def with_query(url: str, **query: str) -> str:
    given = urlencode({key: value for key, value in query.items() if value})
    return f"{url}?{given}" if given else url
