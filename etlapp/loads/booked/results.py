"""Replaces the rows of a request's reversals, where rules, looked-up values or the day have changed."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.booked.bookings import Bookings, brings_reversals, has_reversals, is_timed
from etlapp.loads.error_stack.stacking import HeldBack
from etlapp.loads.models import DataPackage
from etlapp.loads.steps.context import RunContext, packages_of
from etlapp.loads.steps.outputs import rows_writer
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlcore.columns import contiguous, counting
from etlcore.fields import POSITION, RECORD, RECORDMODE
from etlcore.following.listing import LookupFile
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing import tracing
from etlcore.publishing.repairs.mirrors import Mirror
from etlcore.publishing.repairs.twins import Place
from etlcore.stores.state import Output, ResultFile

TAKEN_BACK_AS_BOOKED = MessageKind("I", "WATCH", 22)
BOOKING_UNKNOWN = MessageKind("W", "WATCH", 23)


def reverse_as_booked(context: RunContext, held: HeldBack, log: MessageLog) -> None:
    """Adds the packages' new results to `held`."""
    if not brings_reversals(context):
        return
    modes = staged_rows(context, [tracing.mode_column(context.flow, context.load_name)])
    if not any(has_reversals(context, each) for each in modes):
        return
    bookings, packages = Bookings(context), list(packages_of(context))
    if not (mirror := bookings.mirror):
        return
    changed = bookings.changed(
        [LookupFile.model_validate(f) for each in packages for f in each.lookups or ()]
    )
    if (among := None if is_timed(context) else changed) == set():
        return
    wanted = mirror.likeness.wanted([mirror.likeness.texts(_passed(each, held)) for each in packages], among)
    twins, booked = bookings.twins(wanted)
    if count := sum(_replace(context, each, held, mirror, twins, booked) for each in packages if twins):
        cause = "Reversals take back their records' rows as they were booked, not as the rules make them now"
        log.report(Finding(TAKEN_BACK_AS_BOOKED, cause, count))
    unknown = {position for own in wanted.values() for position in own} - twins.keys()
    unknown &= unknown if changed is None else changed
    # A source may well delete a record that it has never sent.
    if unknown and (bookings.has_expired or not mirror.only_deletes):
        log.report(_unknown(context, sorted(unknown)))


def _passed(package: DataPackage, held: HeldBack) -> pa.Table:
    """Its records that do not go to the error stack."""
    staged = storage().read_arrow(package.staged["path"])
    lists = filter(None, (package.rejects, held.by_package.get(package.number, {}).get("rejects")))
    records = [contiguous(storage().read_arrow(each["path"], [RECORD])[RECORD]) for each in lists]
    rejected = contiguous(pa.chunked_array(records, pa.int64()))
    return staged.filter(pc.invert(pc.is_in(counting(len(staged), 1), rejected)))


def _replace(
    context: RunContext,
    package: DataPackage,
    held: HeldBack,
    mirror: Mirror,
    twins: Mapping[int, Place],
    booked: Sequence[Output],
) -> int:
    """Gives the number of reversals whose rows have changed."""
    staged = storage().read_arrow(package.staged["path"], [POSITION, mirror.likeness.mode])
    modes = tracing.plain_modes(staged, mirror.likeness.mode)
    records = pa.table({RECORD: counting(len(staged), 1), POSITION: staged[POSITION], RECORDMODE: modes})
    own = held.by_package.get(package.number, {"result": package.result, "rejects": None, "rows": 0})
    result = ResultFile.model_validate(own["result"]) if own["result"] else None
    if not (made := mirror.replaced(storage(), result, records, twins, booked)):
        return 0
    rows, count = made
    more = len(rows) - (result.rows if result else 0)
    file = rows_writer(context, f"as-booked-{package.number}")(rows).content() if rows else None
    counts = {"rows": own["rows"] - max(more, 0), "kept_out": max(-more, 0)}
    held.by_package[package.number] = own | {"result": file} | counts
    return count


def _unknown(context: RunContext, positions: Sequence[int]) -> Finding:
    cause = (
        "Rules or looked-up values have changed, and it is not known how the records were booked that "
        "these reversals cancel"
    )
    advice = (
        "Setting the request green books them by the present rules and values. If those differ for these "
        f"records, set it red, rebuild {context.load_name}, and load them again."
    )
    examples = tuple(f"record {position:,}" for position in positions[:EXAMPLES])
    return Finding(BOOKING_UNKNOWN, cause, len(positions), "record", examples, None, advice)
