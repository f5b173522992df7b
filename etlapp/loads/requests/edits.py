"""Changing one row of a store by hand. The edit runs as a request, so it is checked, ordered and logged."""

import csv
from collections.abc import Mapping
from uuid import uuid4

from django.conf import settings

from etlapp.access import audit
from etlapp.loads.locking import exclusive
from etlapp.loads.models import LoadRequest
from etlapp.loads.requests.lifecycle import submit
from etlapp.loads.requests.plans import pin_plan
from etlapp.modeling import catalog
from etlcore.definitions.flow import Flow
from etlcore.fields import RECORDMODE, Structure
from etlcore.staging.notation.codes import is_damaged
from etlcore.staging.notation.guards import guarded

SOURCE = "manual entry"


def edit_row(store: str, values: Mapping[str, str], user: str, delete: bool = False) -> LoadRequest:
    """`values` holds the key and the fields to set: numbers with a decimal point, dates as YYYY-MM-DD."""
    definition = catalog.find("stores", store)
    path = settings.HOME / "uploads" / uuid4().hex / f"{store}.csv"
    path.parent.mkdir(parents=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [[*values, RECORDMODE], [*map(_cell, values.values()), "D" if delete else ""]]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    name = f"Edit {store}"
    with exclusive():
        flow = _flow(name, catalog.active_flow().structure(store), list(values))
        request = submit(LoadRequest(load_name=name, file=str(path)), pin_plan([definition], flow), user)
        action = audit.Action.DELETION if delete else audit.Action.CORRECTION
        detail = f"{'Deletion' if delete else 'Edit'} of a row by hand, as request {request.pk}"
        audit.record(action, user, f'store "{store}"', detail)
    return request


def _cell(text: str) -> str:
    """A store may hold keys that a file would no longer bring, and their rows can still be edited."""
    return guarded(text) if text.startswith("=") or is_damaged(text) else text


def _flow(name: str, target: Structure, fields: list[str]) -> Flow:
    types = {field: str(target[field].type) for field in fields} | {RECORDMODE: "char(1)"}
    notation = {"encoding": "utf-8", "delimiter": ",", "decimal": "."}
    rules = {field: '"' + field.replace('"', '""') + '"' for field in fields}
    return Flow.model_validate(
        {
            "sources": {SOURCE: {"type": "file", "record_mode": RECORDMODE, "fields": types, **notation}},
            "transformations": {name: {"source": SOURCE, "target": target.name, "rules": rules}},
            "loads": {name: {"transformation": name}},
        }
    )
