"""Only a developer brings in, changes, removes or tries out code.

Every draft that is saved, version that is frozen and task that is started passes through here.
"""

import json
from collections.abc import Iterator
from typing import Any

from etlapp.access import acting
from etlapp.access.roles import Role
from etlapp.modeling.catalog import flow_from_contents
from etlapp.modeling.kinds import describe
from etlapp.modeling.models import Definition
from etlcore.definitions.connections import Connection
from etlcore.definitions.conversions import Conversion, Meaning
from etlcore.definitions.database_urls import split_secrets
from etlcore.definitions.flow import Flow, Reference
from etlcore.definitions.kinds import OfAKind
from etlcore.definitions.transformations import Library, Transformation

Piece = tuple[str, str, str]  # Its place, its text, and what decides how or against what it runs.


def is_restricted() -> bool:
    return not acting.holds(Role.DEVELOPER)


def active_spec(definition: Definition | None) -> Any:
    if definition is None or definition.active is None:
        return None
    return flow_from_contents({definition.reference: definition.active.content}).get(definition.reference)


def require_same_code(reference: Reference, before: Any, after: Any) -> None:
    """None stands for an object that is not there."""
    if changed := code_of(before) ^ code_of(after):
        acting.require(Role.DEVELOPER, f"That would change the {min(changed)[0]} of {describe(reference)}.")


def require_active_code(flow: Flow) -> None:
    """For what is about to run without being activated. It may leave active code out."""
    for reference in flow.references():
        active = active_spec(Definition.objects.filter(**reference._asdict()).first())
        known = {piece[1:] for piece in code_of(active)}
        for place, *_ in sorted(piece for piece in code_of(flow.get(reference)) if piece[1:] not in known):
            owner = describe(reference) if reference.name else "a new source"
            acting.require(Role.DEVELOPER, f"That would run the {place} of {owner}, which is not active.")


def code_of(spec: Any) -> set[Piece]:
    """A form changes line ends and the blanks around a text, which is no change to the code."""
    pieces = ((place, (text or "").replace("\r\n", "\n").strip(), how) for place, text, how in _pieces(spec))
    return {piece for piece in pieces if piece[1]}


def _pieces(spec: Any) -> Iterator[tuple[str, str | None, str]]:
    match spec:
        case Transformation():
            yield from _routines(spec)
        case Meaning():
            yield "routine", spec.routine, spec.type
        case Conversion():
            yield "input routine", spec.input.routine, ""
            yield "output routine", spec.output.routine, ""
        case Library():
            yield "code", spec.code, ""
        case OfAKind():
            yield from _code_settings(spec)
        case Connection():
            yield "address", split_secrets(spec.url)[0] if spec.url else spec.url_env, ""


def _code_settings(spec: OfAKind) -> Iterator[tuple[str, str | None, str]]:
    """The same text is other code under another kind, or against other data."""
    how = json.dumps([spec.type, spec.connection, spec.path, spec.kind.place(spec).database])
    for setting, value in spec.model_dump(mode="json", include=set(spec.kind.code_settings)).items():
        yield setting, value if isinstance(value, str | None) else json.dumps(value), how


def _routines(spec: Transformation) -> Iterator[tuple[str, str | None, str]]:
    yield "global part", spec.global_part, "global"
    for kind in ("start", "end", "expert"):
        if routine := getattr(spec, f"{kind}_routine"):
            yield f"{kind} routine", routine.python, f"{kind} python"
            yield f"{kind} routine", routine.sql, f"{kind} sql"
    for group, rules in [("", spec.rules), *spec.rule_groups.items()]:
        for field, rule in rules.items():
            within = f' in group "{group}"' if group else ""
            yield f"routine for {field}{within}", rule.routine, field.casefold()
