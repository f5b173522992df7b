"""Deleting an object, with what requests have left in it."""

from dataclasses import dataclass

from etlapp.loads.error_stack import actions
from etlapp.loads.locking import exclusive
from etlapp.loads.models import PointerMove, State, StoreVersion
from etlapp.loads.requests import states
from etlapp.loads.requests.deleting import rollback
from etlapp.loads.requests.objects.in_use import require_at_rest
from etlapp.loads.requests.pointers import abandoned_triggers, positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.warehouse import state_of
from etlapp.modeling import code_rights
from etlapp.modeling.kinds import describe
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlapp.modeling.objects.usage import delete_definition, uses_of
from etlcore.errors import LoadlightError
from etlcore.stores.state import StoreState


@dataclass(frozen=True)
class Loss:
    rows: int = 0
    requests: int = 0  # Those that published the rows.
    stack_entries: int = 0

    def __bool__(self) -> bool:
        return bool(self.rows or self.requests or self.stack_entries)

    @property
    def token(self) -> str:
        """What a person confirms. It no longer fits once more would be lost."""
        return f"{self.rows} {self.requests} {self.stack_entries}"


def loss_of(definition: Definition) -> Loss:
    if definition.kind != "stores":
        return Loss(stack_entries=actions.waiting(definition).count())
    rows = state_of(definition.store_versions.order_by("pk").last()).rows
    return Loss(rows, definition.received_requests.filter(state=State.PUBLISHED).count())


def remove(definition: Definition, user: str, confirmed: str = "") -> None:
    """`confirmed` is the token of the loss that the person has accepted."""
    if definition.kind == "sources" and not uses_of(definition.reference):
        require_at_rest(definition)
        code_rights.require_same_code(definition.reference, code_rights.active_spec(definition), None)
        abandoned_triggers.remove_before_deletion(definition)
    with exclusive(), locked_catalog():
        require_at_rest(definition)
        loss, reason = loss_of(definition), f"The {describe(definition.reference)} was deleted."
        if loss and confirmed != loss.token:
            raise LoadlightError("Nothing was deleted: it holds data that you have not agreed to lose.")
        if loss.stack_entries:
            actions.discard(definition.name, actions.waiting(definition), user, reason)
        delete_definition(definition, user)
        if loss and definition.kind == "stores":
            _empty(definition, user, reason)


def _empty(store: Definition, user: str, reason: str) -> None:
    """So that a later store of this name starts empty, and deltas into it and from it start anew."""
    for ends in set(PointerMove.objects.filter(source=store).values_list("load", "source", "target")):
        positions.reset(Route(*ends), user)
    requests = list(store.received_requests.filter(state=State.PUBLISHED))
    for request in requests:
        rollback.record_deletion(request, user, reason)
    store.store_versions.filter(changes__isnull=False).update(is_undone=True)
    StoreVersion.objects.create(store=store, state=StoreState().content())
    Definition.objects.filter(pk=store.pk).update(holds_data=False)
    states.delete(requests)
