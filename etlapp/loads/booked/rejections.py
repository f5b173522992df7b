"""The present rules may reject a reversal whose record is booked. It needs no rules, and so is set aside."""

from collections.abc import Callable
from dataclasses import replace
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.booked.bookings import Bookings, adds_reversals
from etlapp.loads.contributions.kept import kept_for
from etlapp.loads.contributions.netting.bookings import mirrored_amounts
from etlapp.loads.contributions.shortcuts import books_as_before
from etlapp.loads.steps.context import RunContext
from etlapp.loads.warehouse import storage
from etlcore.columns import contiguous
from etlcore.fields import POSITION, SET_ASIDE
from etlcore.following.files import write_lookups
from etlcore.publishing import tracing
from etlcore.publishing.contributions.files import CAUSE, NEW
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.contributions.twins import booked_among
from etlcore.transform.package import PackageOutcome
from etlcore.transform.reversals import names_record_mode

Transform = Callable[[pa.Table], PackageOutcome]


def sparing_booked(context: RunContext, transform: Transform) -> Transform:
    def run(staged: pa.Table) -> PackageOutcome:
        outcome = transform(staged)
        if outcome.rows is None or not outcome.log.rejections or context.is_rebuild:
            return outcome
        rejected = staged.take([record - 1 for record in sorted(outcome.log.rejections)])
        modes = tracing.plain_modes(rejected, tracing.mode_column(context.flow, context.load_name))
        reversals = rejected.filter(pc.is_in(modes, pa.array(["X", "R"])))
        if not reversals:
            return outcome
        if context.source_store_id:
            booked = _in_contributions(context, reversals)
        else:
            booked = _in_requests(context, reversals, staged, outcome)
        if not booked:
            return outcome
        is_aside = pc.is_in(contiguous(staged[POSITION]), pa.array(booked, pa.int64()))
        if SET_ASIDE in staged.column_names:
            is_aside = pc.or_(contiguous(staged[SET_ASIDE]), is_aside)
            staged = staged.drop_columns(SET_ASIDE)
        # The first run's lookups tell the publication that these reversals need their twins.
        return replace(transform(staged.append_column(SET_ASIDE, is_aside)), lookups=outcome.lookups)

    return run


def _in_requests(
    context: RunContext, reversals: pa.Table, staged: pa.Table, outcome: PackageOutcome
) -> list[int]:
    if not (adds_reversals(context) and (mirror := (bookings := Bookings(context)).mirror)):
        return []
    stem = context.path(f"rejected-lookups-{uuid4().hex[:8]}")
    changed = bookings.changed(write_lookups(storage(), stem, context.number, outcome.lookups, staged))
    twins, _ = bookings.twins(mirror.likeness.wanted([mirror.likeness.texts(reversals)], changed))
    return [position for position in twins if changed is None or position in changed]


def _in_contributions(context: RunContext, reversals: pa.Table) -> list[int]:
    if (
        context.notes.rework is None
        or not (shape := Shape(context.flow, context.load_name)).layout.is_appended
    ):
        return []
    if mirrored_amounts(shape) is None or names_record_mode(context.flow, shape.chain):
        return []
    if not (kept := kept_for(context, shape)) or kept.relates or books_as_before(context, kept):
        return []
    new = reversals.filter(pc.equal(reversals[CAUSE], NEW)) if CAUSE in reversals.column_names else reversals
    return booked_among(storage(), shape.layout, kept.segments, new)
