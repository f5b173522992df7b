"""Bringing an earlier version back into the draft."""

from etlapp.modeling.catalog import active_flow, flow_from_contents
from etlapp.modeling.drafts import Draft, read_draft, save_draft, set_draft_aside
from etlapp.modeling.kinds import describe
from etlapp.modeling.locking import needs_locked_catalog
from etlapp.modeling.models import Definition, Version
from etlcore.checks.names import check_object_name
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import LoadlightError

# A draft that lacks one of these still opens, and its check says so.
_MAY_BE_MISSING = ("meanings", "conversions", "libraries")


@needs_locked_catalog
def restore_version(definition: Definition, version: Version, user: str) -> None:
    """Also of a deleted object. Edits that it replaces are set aside."""
    reference, active = definition.reference, active_flow()
    restored = flow_from_contents({reference: version.content})
    refusal = f"Version {version.number} cannot be restored"
    if missing := _missing(version, active):
        raise LoadlightError(
            f"{refusal}: it needs {', '.join(map(describe, missing))}. Restore and activate that first."
        )
    if definition.active is None:
        for problem in check_object_name(active.overlaid(restored), reference):
            raise LoadlightError(f"{refusal}. {problem.text}")
    draft = Draft(restored.get(reference))
    if definition.has_draft and read_draft(definition) != draft:
        set_draft_aside(definition, user)
    save_draft(definition, draft, user)


def _missing(version: Version, active: Flow) -> list[Reference]:
    needed = (Reference(*need) for need in version.needs)
    return [need for need in needed if need.kind not in _MAY_BE_MISSING and active.get(need) is None]
