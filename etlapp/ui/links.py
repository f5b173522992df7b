"""Where each kind of object is shown, edited and listed."""

from urllib.parse import urlencode

from django.urls import reverse

from etlapp.modeling.models import Definition
from etlcore.definitions.flow import Reference

_PAGES = {
    "chains": "monitor:chain",
    "connections": "workbench:connection",
    "conversions": "workbench:conversion",
    "destinations": "monitor:destination",
    "infoobjects": "workbench:infoobject",
    "infosources": "workbench:infosource",
    "libraries": "routines:library",
    "loads": "monitor:load",
    "meanings": "workbench:meaning",
    "sources": "workbench:source",
    "stores": "monitor:store",
    "transformations": "workbench:transformation",
}
# The monitor has the pages and lists of these kinds, for those that are active. Their forms stand apart.
_FORMS = {
    "chains": "workbench:edit_chain",
    "destinations": "workbench:edit_destination",
    "loads": "workbench:edit_load",
    "stores": "workbench:edit_store",
}


def list_of(kind: str) -> str:
    """The name of the URL."""
    return f"{_namespace(_PAGES[kind])}:{kind}"


def new_of(kind: str) -> str:
    """The name of the URL."""
    return f"{_namespace(_FORMS.get(kind, _PAGES[kind]))}:new_{kind}"


def _namespace(route: str) -> str:
    return route.partition(":")[0]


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
