"""What a remedy would do, as the page, the command and the API show it."""

from typing import Any

from etlapp.loads.requests.holds.offers import Offer
from etlapp.modeling.connections import resolve
from etlapp.modeling.kinds import noun
from etlcore.definitions.targets import SqlDestination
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
        "notes": step.notes,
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
    if not isinstance(spec, SqlDestination):
        return None
    from etlcore.destinations.sql.writer import NOT_OWN, pending_alterations  # SQLAlchemy is slow to import.

    table = {"destination": name, "table": spec.table, "statements": [], "is_altered": False}
    try:
        database = resolve(spec.connection, step.after.connections[spec.connection])
        statements, is_own = pending_alterations(spec, step.after.structure(name), database)
    except MessageError as error:
        return table | {"note": f"What it needs is not known. {error}"}
    if not statements:
        return table | {"note": "It needs no change."}
    note = "The next request into it runs this first." if is_own else f"{NOT_OWN} Run this yourself."
    if any(each.startswith("DROP") for each in statements):
        note += " SQLite cannot change a column's type, so the table is made anew, with all its rows."
    return table | {"statements": statements, "is_altered": is_own, "note": note}
