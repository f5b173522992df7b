"""Where an object is used, and deleting one that is not."""

from dataclasses import dataclass

from etlapp.access import audit
from etlapp.modeling import code_rights
from etlapp.modeling.activation import changes_of
from etlapp.modeling.catalog import active_versions, flow_of
from etlapp.modeling.drafts import discard_draft, read_draft
from etlapp.modeling.kinds import describe
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlcore.checks.needs import needs
from etlcore.definitions.flow import Reference
from etlcore.errors import LoadlightError


@dataclass(frozen=True)
class Use:
    user: Reference
    only_in_draft: bool = False


def uses_of(reference: Reference) -> list[Use]:
    versions = active_versions()
    uses = {user: Use(user) for user, version in versions.items() if list(reference) in version.needs}
    active = flow_of(versions.values())
    for definition in Definition.objects.filter(has_draft=True).select_related("active"):
        changes = changes_of(definition.reference, read_draft(definition), active)
        if any(reference in needs(active.overlaid(changes), changed) for changed in changes.references()):
            uses.setdefault(definition.reference, Use(definition.reference, only_in_draft=True))
    return [uses[user] for user in sorted(uses) if user != reference]


def delete_definition(definition: Definition, user: str) -> None:
    """Its versions stay, for the requests that ran them."""
    with locked_catalog():
        definition.refresh_from_db()
        if uses := uses_of(definition.reference):
            users = ", ".join(describe(use.user) for use in uses)
            raise LoadlightError(
                f"The {describe(definition.reference)} is used by {users}. Take it out there first."
            )
        code_rights.require_same_code(definition.reference, code_rights.active_spec(definition), None)
        audit.record(audit.Action.DELETION, user, describe(definition.reference), "Deleted")
        definition.active = None
        definition.replaced_drafts.all().delete()
        definition.passwords.all().delete()
        discard_draft(definition, user)
