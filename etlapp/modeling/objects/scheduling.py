"""Changing the schedule of a load or chain by itself, without activating other edits."""

from etlapp.modeling import catalog
from etlapp.modeling.activation import activate_flow
from etlapp.modeling.drafts import Draft, read_draft, save_draft
from etlapp.modeling.locking import locked_catalog
from etlcore.definitions.flow import Flow, Reference
from etlcore.definitions.schedules import Schedule


def set_schedule(reference: Reference, schedule: Schedule | None, user: str) -> None:
    with locked_catalog():
        definition = catalog.find(*reference)
        draft = read_draft(definition).spec if definition.has_draft else None
        spec = catalog.active_flow().get(reference).model_copy(update={"schedule": schedule})
        changes = Flow().model_copy(update={reference.kind: {reference.name: spec}})
        activate_flow(changes, user, draft_of=reference)
        if draft:
            definition.refresh_from_db()
            save_draft(definition, Draft(draft.model_copy(update={"schedule": schedule})), user)
