"""What is said where a rule or a routine rounds a value that it only moves."""

from etlcore.definitions.flow import Flow
from etlcore.fields import Field
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from etlcore.messages import Finding, MessageKind
from etlcore.rounding import Roundings, field_finding, rounding_finding


def target_finding(
    kind: MessageKind, mover: str, flow: Flow, target: str, field: Field, rounded: Roundings
) -> Finding:
    """For a rule or a routine that moves values into a field with too few digits."""
    cause = f'{mover} rounds what it moves into {field.name} of "{target}", which is {field.type}'
    owner = flow.find_structure(target)
    if owner is None or target in REFERENCE_FLOW.stores:
        return rounding_finding(kind, cause, rounded, "If that is meant, use ROUND.")
    return field_finding(kind, cause, owner, field, rounded)
