"""What a remedy would do, as the page, the command and the API show it."""

from typing import Any

from etlapp.loads.outdated.activations import forecast, forecast_of_setting
from etlapp.loads.requests.holds.offers import Offer
from etlapp.modeling.connections import database_of
from etlapp.modeling.kinds import noun
from etlcore.growth.step import FieldChange, Step
from etlcore.messages import MessageError
from etlcore.remedies import Setting


def preview_of(offer: Offer) -> dict[str, Any]:
    """It asks the databases of the destinations that would change."""
    outlook, growth, remedy = offer.outlook, offer.outlook.growth, offer.remedy
    preview: dict[str, Any] = {
        "label": remedy.label,
        "fields": [],
        "rules": [],
        "tables": [],
        "notes": [outlook.caution] if outlook.caution else [],
        "sequel": "",
        "deleted": [each.pk for each in outlook.deleted],
        "token": outlook.token,
    }
    if isinstance(remedy, Setting):
        preview["sequel"] = (
            f"Sets {'.'.join(remedy.path[2:])} in {remedy.path[1]}, and runs the request again."
        )
        preview["notes"] += forecast_of_setting(remedy.path, remedy.value).values()
    if growth is None:
        return preview
    step = growth.step
    owners = [owner for owner, _ in step.fields]

    def place(change: FieldChange) -> tuple[bool, int]:
        """In the order in which the values reach the objects."""
        return change.owner.kind == "destinations", owners.index(change.owner)

    return preview | {
        "fields": [
            {"kind": noun(owner.kind), "object": owner.name, "field": field, "before": before, "after": after}
            for owner, field, before, after in sorted(step.fields.values(), key=place)
        ],
        "rules": [rule._asdict() for rule in step.rules],
        "tables": [table for name in _destinations(step) if (table := _table(step, name))],
        "notes": [*step.notes, *(forecast(step.changes).values() if step.settings else ())],
        "sequel": growth.sequel,
    }


def as_text(preview: dict[str, Any]) -> str:
    lines = [preview["label"]]
    for each in preview["fields"]:
        place = f"{each['kind']} {each['object']}" + (f", {each['field']}" if each["field"] else "")
        lines.append(f"  {place}: {each['before'] or 'new'} -> {each['after']}")
    lines += [
        f"  transformation {r['transformation']}, new rule: {r['field']} = {r['formula']}"
        for r in preview["rules"]
    ]
    for table in preview["tables"]:
        lines += [
            f"  table {table['table']}: {table['note']}",
            *(f"    {each};" for each in table["statements"]),
        ]
    lines += [*preview["notes"], preview["sequel"]]
    if preview["deleted"]:
        lines.append(
            f"Deletes request{'s' * (len(preview['deleted']) > 1)} {', '.join(map(str, preview['deleted']))}."
        )
    return "\n".join(filter(None, lines))


def _destinations(step: Step) -> list[str]:
    return list(dict.fromkeys(owner.name for owner, _ in step.fields if owner.kind == "destinations"))


def _table(step: Step, name: str) -> dict[str, Any] | None:
    spec = step.after.destinations[name]
    if spec.kind.alterations is None:
        return None
    table = {"destination": name, "table": spec.kind.place(spec).table, "statements": [], "is_altered": False}
    try:
        needed = spec.kind.alterations(spec, step.after.structure(name), database_of(step.after, spec))
    except MessageError as error:
        return table | {"note": f"What it needs is not known. {error}"}
    return table | {"statements": needed.statements, "is_altered": needed.is_automatic, "note": needed.note}
