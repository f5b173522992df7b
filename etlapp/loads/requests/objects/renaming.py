"""Renaming an object so that its data, requests, pointer and error stack stay with it."""

import hashlib
import json

from django.db.models import Q, Value
from django.db.models.functions import Concat, Substr

from etlapp.access import audit
from etlapp.loads.following.kept_keys import rename_store
from etlapp.loads.locking import exclusive
from etlapp.loads.models import ChainRun, LoadMessage, LoadRequest, Plan
from etlapp.loads.requests.objects.in_use import require_at_rest
from etlapp.modeling.kinds import describe
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition, Version
from etlapp.modeling.objects import naming
from etlapp.modeling.objects.deleted import move_aside
from etlcore.checks.renaming import Renaming
from etlcore.definitions.flow import STRUCTURE_KINDS
from etlcore.errors import LoadlightError


def rename(definition: Definition, name: str, user: str) -> list[Version]:
    """All or nothing. Gives the versions that it has activated."""
    with exclusive(), locked_catalog():
        definition = Definition.objects.filter(naming.IS_PRESENT).get(pk=definition.pk)
        renaming = Renaming(definition.reference, name)
        if name == definition.name:
            raise LoadlightError("That is the name that it has. Give another.")
        naming.require_free(renaming.new, definition)
        require_at_rest(definition)
        for deleted in naming.rivals_of(renaming.new):
            if deleted != definition:
                _move_aside(deleted)
        chains = dict(Definition.objects.filter(kind="chains").values_list("pk", "active"))
        audit.record(audit.Action.ACTIVATION, user, describe(renaming.old), f'Renamed to "{name}"')
        versions = naming.rename_in_catalog(definition, name, user)
        _rename_in_requests(renaming, definition)
        for version in versions:
            if before := chains.get(version.definition_id):  # So that a failed run can still be resumed.
                ChainRun.objects.filter(version=before).update(version=version)
    return versions


def _move_aside(deleted: Definition) -> None:
    _rename_in_requests(Renaming(deleted.reference, move_aside(deleted)), deleted)


def _rename_in_requests(renaming: Renaming, definition: Definition) -> None:
    """Restarts, reposts, snapshots and deletions read earlier requests, and find objects there by name."""
    (kind, old), name = renaming.old, renaming.name
    plans = Plan.objects.filter(content__contains=json.dumps(old))
    if kind == "loads":  # A deleted load may have had the name before.
        plans = plans.filter(versions__definition=definition)
    for pk in list(plans.values_list("pk", flat=True)):
        plan = Plan.objects.get(pk=pk)
        if plan.flow.get(renaming.old) is not None:
            _rename_in_plan(plan, renaming)
    if kind == "stores":
        rename_store(old, name)
    place = f"{kind}/{old}"
    messages = LoadMessage.objects.filter(Q(routine=place) | Q(routine__startswith=f"{place}/"))
    messages.update(routine=Concat(Value(f"{kind}/{name}"), Substr("routine", len(place) + 1)))


def _rename_in_plan(plan: Plan, renaming: Renaming) -> None:
    content = json.dumps(renaming.of_flow(plan.flow).content())
    digest = hashlib.sha256(f"{plan.digest}{content}".encode()).hexdigest()
    Plan.objects.filter(pk=plan.pk).update(content=content, digest=digest)
    (kind, old), requests = renaming.old, LoadRequest.objects.filter(plan=plan)
    if kind == "loads":
        requests.filter(load_name=old).update(load_name=renaming.name)
    elif kind in STRUCTURE_KINDS:
        requests.filter(source_name=old).update(source_name=renaming.name)
