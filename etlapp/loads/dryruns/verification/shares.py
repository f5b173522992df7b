"""A load's own share of a standard store that other loads write too, and that cannot say who wrote what."""

from collections.abc import Sequence

from etlapp.loads.contributions.kept import Kept
from etlapp.loads.contributions.recomputing.comparing import rows_of
from etlapp.loads.dryruns.verification.removed_rows import RemovedRows
from etlapp.loads.error_stack.reposting import by_themselves
from etlapp.loads.models import LoadRequest
from etlapp.loads.repairs.history import standing_of
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import rows_writer
from etlcore.stores.state import Output


def is_share_known(requests: Sequence[LoadRequest], kept: Kept | None) -> bool:
    if kept and kept.is_trusted:
        return True
    if kept and any(each.output for each in requests):  # Those have only what the target lacked.
        return False
    return all(standing_of(each).outputs is not None for each in requests)


def own_share(
    context: RunContext, requests: Sequence[LoadRequest], kept: Kept | None, removed: RemovedRows
) -> list[Output]:
    doubles = [each for each in requests if each.load_id != context.load_id]
    write = rows_writer(context, "alone")
    if kept and kept.is_trusted:
        return [rows_of(context, kept.segments), *by_themselves(doubles, write)]
    standings = {each: standing_of(each) for each in requests}
    is_as_loaded = all(
        request.has_files and own.as_of == request.pk and not request.is_repair
        for request, own in standings.items()
    )
    outputs = (
        by_themselves(requests, write)
        if is_as_loaded
        else (output for own in standings.values() for output in own.outputs or ())
    )
    by_number = {each.pk: each for each in requests}
    return [removed.without(by_number[each.request], each, has_positions=False) for each in outputs]
