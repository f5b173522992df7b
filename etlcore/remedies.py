"""What a held or red request offers, so that its cause is settled for good."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Setting:
    """Changes one key of an active definition. The request then runs again on that definition."""

    label: str  # A button's text.
    path: tuple[str, ...]  # As in a flow file: ("loads", "load_orders", "duplicates").
    value: Any


@dataclass(frozen=True)
class Action:
    """Does something that is no setting. `etlapp.loads.requests.holds.actions` lists them by name."""

    label: str
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)  # Plain JSON.


Remedy = Setting | Action

START_ANEW = Action("Reset the pointer and read everything", "start_anew")
RELOAD = Action("Delete this load's requests and read everything", "reload")
REPLACE_FILES = Action("The file was corrected: replace what it brought before", "replace_files")

# The actions that change several layers. Requests make them from the needs of their findings.
WIDEN, ADD_COLUMNS, RENAME_COLUMN = STEPS = ("widen", "add_columns", "rename_column")
IGNORE_COLUMNS = "ignore_columns"


SET_GREEN = "set_green"


def this_time(label: str) -> Action:
    """Setting the request green, in the words of one hold."""
    return Action(label, SET_GREEN)


def sum_and_reload(fields: Sequence[str]) -> Action:
    label = f"Add up {', '.join(fields)}, delete this load's requests and read everything"
    return Action(label, "sum_and_reload", {"fields": list(fields)})


def remedy_content(remedy: Remedy) -> dict[str, Any]:
    return asdict(remedy)


def parse_remedy(content: dict[str, Any]) -> Remedy:
    if "path" in content:
        return Setting(content["label"], tuple(content["path"]), content["value"])
    return Action(**content)
