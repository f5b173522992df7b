"""A repair's selection and outcome, as pages, commands and the audit log say them."""

from collections.abc import Mapping, Sequence

from django.template.defaultfilters import pluralize

from etlapp.loads.models import LoadRequest
from etlcore.definitions.loads import Selection

NOUNS = {"rebuild": "rebuild", "undo": "undo", "remove": "removal"}
_SIGNS = {"EQ": "=", "NE": "<>", "GT": ">", "GE": ">=", "LT": "<", "LE": "<=", "CP": "like", "NP": "not like"}
_OPPOSITES = {"EQ": "NE", "GT": "LE", "GE": "LT", "BT": "NB", "CP": "NP"}
_OPPOSITES |= {opposite: option for option, opposite in _OPPOSITES.items()}


def described(selection: Mapping[str, Sequence[object]]) -> str:
    """Such as `year = 2025 and (region = EU or region = US) and kind <> X`."""
    conditions: list[list[str]] = []
    for name, own in selection.items():
        lines = list(map(Selection.model_validate, own))
        conditions.append([_said(name, line.option, line) for line in lines if line.sign == "I"])
        conditions += [[_said(name, _OPPOSITES[line.option], line)] for line in lines if line.sign == "E"]
    conditions = list(filter(None, conditions))
    return " and ".join(
        f"({' or '.join(each)})" if each[1:] and conditions[1:] else " or ".join(each) for each in conditions
    )


def _said(name: str, option: str, line: Selection) -> str:
    low = line.low or '""'
    if option in _SIGNS:
        return f"{name} {_SIGNS[option]} {low}"
    return f"{name} {'between' if option == 'BT' else 'not between'} {low} and {line.high}"


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{pluralize(count)}"


def outcome_of(repair: LoadRequest) -> str:
    """What a published repair has done to its target."""
    target, done = repair.target.name, repair.activation
    if repair.target.kind == "destinations":
        written, deleted = (getattr(repair.receipt, name, 0) for name in ("rows", "deleted"))
        return f"Rows in {target}: {written:,} inserted or overwritten, {deleted:,} deleted."
    if not (done and done.new + done.changed + done.deleted):
        return f"No row of {target} has changed."
    if repair.flow.stores[repair.flow.ends_of(repair.load_name)[1]].type == "cube":
        return f"It has changed the totals of {counted(done.new)} in {target}."
    return f"Rows in {target}: {done.new:,} new, {done.changed:,} changed, {done.deleted:,} deleted."
