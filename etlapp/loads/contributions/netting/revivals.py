"""Removed rows stay out when their records change only through a repair or a rework further upstream."""

from collections.abc import Sequence
from enum import Flag, auto
from functools import reduce
from operator import or_

from django.db.models import QuerySet

from etlapp.loads.models import LoadRequest, StoreVersion
from etlapp.loads.models.requests import REBUILD, UNDO
from etlapp.loads.steps.context import Run, RunContext
from etlapp.loads.steps.readers import activations_after
from etlapp.loads.warehouse import storage
from etlcore.fields import RECORDMODE
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.contributions.files import CAUSE, CHANGED, NEW, NOTHING, REMOVED, SIGN
from etlcore.publishing.contributions.netting import Netting, standing
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.sources.stores.scope import StoreBounds
from etlcore.stores.selects import select_parts
from etlcore.stores.state import ChangeLog

MAY_COME_BACK = MessageKind("W", "REPAIR", 7)


class Why(Flag):
    """A store has changed."""

    DELIVERED = auto()
    RESTATED = auto()
    UNDONE = auto()


def fetched_versions(run: Run) -> QuerySet[StoreVersion]:
    """The activations whose changes a delta from a store has read."""
    if not (run.mode == "delta" and run.source_store_id and run.pointer_before):
        return StoreVersion.objects.none()
    bounds = StoreBounds.of(run.bounds)
    return activations_after(run.source_store_id, bounds.after or 0).filter(pk__lte=bounds.version)


def _why(versions: Sequence[StoreVersion]) -> Why:
    return reduce(or_, (_why_of(request) for each in versions for request in each.requests.all()), Why(0))


def _why_of(request: LoadRequest) -> Why:
    if request.mode in (REBUILD, UNDO):
        return Why.RESTATED | Why.UNDONE if request.mode == UNDO else Why.RESTATED
    if request.mode != "delta" or not (rework := request.notes.rework):
        return Why.DELIVERED
    own = Why.RESTATED if request.is_rebuild or rework.stores or rework.reworks_all else Why(0)
    return own | _why(list(fetched_versions(request)))


class Revivals:
    """For a target from which rows have been removed."""

    def __init__(self, context: RunContext, shape: Shape, netting: Netting) -> None:
        self._context, self._shape, self._netting = context, shape, netting
        self._versions = [(each, _why([each])) for each in fetched_versions(context)]

    def restated(self) -> str:
        """SQL for the keys that no delivery can have changed."""
        only = self._keys([each for each, why in self._versions if Why.DELIVERED not in why])
        others = self._keys([each for each, why in self._versions if Why.DELIVERED in why])
        return f"({only}) EXCEPT ({others})"

    def check(self, log: MessageLog) -> None:
        """Call it once the restated keys' rows are marked. Then only those are left that may be either."""
        netting, layout = self._netting, self._netting.layout
        whys, same = [why for _, why in self._versions], layout.same_key
        # A cube's total still holds the removed amounts, whatever has been added to it.
        is_cube = self._shape.source_type == "cube"
        if not (whys and (is_cube or any(Why.RESTATED in why for why in whys))):
            return
        delivered = self._keys([each for each, why in self._versions if why == Why.DELIVERED and not is_cube])
        unsure = f"""SELECT new.* FROM ({netting.new}) AS new ANTI JOIN ({delivered}) AS delivered
            ON {same("new", "delivered")} WHERE {CAUSE} = {CHANGED}"""
        was_removed = f"SEMI JOIN ({netting.old} WHERE {REMOVED}) AS old ON {same('new', 'old')}"
        found = [f"FROM ({standing(unsure)}) AS new {was_removed}"]
        if any(Why.UNDONE in why for why in whys):  # The state that comes back may be the removed one.
            found.append(
                f"FROM ({standing(unsure)}) AS new SEMI JOIN removed ON {netting.same_row('new', 'removed')}"
            )
        if any(Why.RESTATED in why for why in whys):  # A record that ends may go on under another key.
            is_unknown = f"FROM ({standing(unsure)}) AS new ANTI JOIN old ON {same('new', 'old')}"
            found.append(
                f"FROM ({unsure}) AS new {was_removed} WHERE {RECORDMODE} = '{NOTHING}' AND EXISTS "
                f"({is_unknown})"
            )
        keys = " UNION ".join(f"SELECT DISTINCT {layout.key} {each}" for each in found)
        self._report(keys, log)

    def check_appended(self, log: MessageLog) -> None:
        """A restated record of an append store ends, and nothing ties it to the one that comes for it."""
        netting, layout = self._netting, self._netting.layout
        if not any(Why.RESTATED in why and Why.UNDONE not in why for _, why in self._versions):
            return
        still_out = f"({netting.new}) AS new ON {layout.same_key('old', 'new')} AND new.{REMOVED}"
        ended = f"""SELECT {layout.key} FROM ({netting.new}) WHERE {REMOVED} AND {SIGN} < 0
            AND {CAUSE} = {NEW}
            UNION SELECT {layout.key} FROM ({netting.old} WHERE {REMOVED}) AS old ANTI JOIN {still_out}"""
        self._report(f"FROM ({ended}) WHERE EXISTS ({standing(netting.new)} AND {SIGN} > 0)", log)

    def _report(self, keys: str, log: MessageLog) -> None:
        if count := make_table(self._netting.database, "revived", keys):
            source, target = self._context.source_name, self._context.target_name
            cause = (
                f"Records whose rows were removed from {target} have changed in {source}, and may bring "
                "removed amounts back"
            )
            advice = (
                f"Setting the request green loads them as {source} has them now. To keep them out, set it "
                f"red, and remove them from {source} too."
            )
            log.report(
                Finding(
                    MAY_COME_BACK, cause, count, "record", self._netting.examples("revived"), None, advice
                )
            )

    def _keys(self, versions: Sequence[StoreVersion]) -> str:
        layout = self._netting.layout
        parts = [part for each in versions for part in ChangeLog.model_validate(each.changes).parts]
        rows = select_parts(self._netting.database, storage(), parts, layout.source)
        return f"SELECT {layout.key_of_record} FROM ({rows})"
