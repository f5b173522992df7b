"""Holding recomputed contributions against what a load's target has got."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from etlapp.loads.contributions.kept import green_requests, stand_ins
from etlapp.loads.contributions.others import OtherWrites
from etlapp.loads.dryruns.verification.tables import StoredTable
from etlapp.loads.error_stack.reposting import by_themselves
from etlapp.loads.locking import exclusive
from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import HAS_ARRIVED
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import outputs_of, rows_writer
from etlapp.loads.steps.safeguards.dropped.dropped_keys import removed_keys
from etlapp.loads.steps.safeguards.keys.key_history import KeyReader
from etlapp.loads.warehouse import StoreReaders, present, storage
from etlcore.dryruns.verification.comparison import Comparison
from etlcore.dryruns.verification.rebuilding import empty_store
from etlcore.fields import POSITION
from etlcore.publishing.contributions.files import ContributionFile
from etlcore.publishing.contributions.netting import Netting, standing
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.keys.written import select_keys
from etlcore.publishing.write_sets import WriteSets
from etlcore.storage.duckdb_connection import connect, quote_all
from etlcore.stores.activation.next_version import activate
from etlcore.stores.layout import ROW
from etlcore.stores.state import Output, without_request


def rows_of(context: RunContext, segments: Sequence[Sequence[ContributionFile]]) -> Output:
    """What these contributions give an empty target. Removed rows stay out."""
    shape = Shape(context.flow, context.load_name)
    sets = WriteSets(shape.layout.target)
    with connect(storage()) as database:
        netting = Netting(database, storage(), shape.layout, sets, segments, [], shape.appends)
        if removed := OtherWrites(context, shape).select_removed(netting.identity):
            netting.note_removals(removed)
        rows = netting.stream(f"{netting.rows(standing(netting.earlier))} ORDER BY {POSITION}, {ROW}")
        return Output(0, list(map(rows_writer(context, "contributed"), rows)), sets.listed)


def differing_keys(context: RunContext, files: Sequence[ContributionFile], with_stand_ins: bool) -> int:
    output, name = rows_of(context, [files]), context.target_name
    shape, dropped = Shape(context.flow, context.load_name), None
    if shape.is_keyed and not shape.has_states:  # An append store still has the records of dropped rows.
        dropped = removed_keys(list(green_requests(context.route)), shape.layout.target)
    if name not in context.flow.stores:
        with exclusive():
            table = StoredTable(context)
        table.read()
        return table.differences([output], dropped).count
    with exclusive():
        stored = StoreReaders(context.flow, present().as_of)[name]
        arrived = list(LoadRequest.objects.filter(HAS_ARRIVED, target=context.target_id).order_by("pk"))
    built = partial(activate, folder=context.path("recomputed"))
    loaded = [each for request in arrived if request.activation_id is None for each in outputs_of(request)]
    stored = replace(stored, state=built(stored, loaded).state)
    empty = empty_store(storage(), context.flow, name)
    recomputed = replace(empty, state=built(empty, [output]).state)
    alike = stand_ins(context) if with_stand_ins else []
    own = [each for each in arrived if each.load_id == context.load_id or each.pk in alike]
    others = [each for each in arrived if each not in own and (each.load_id or not each.is_repair)]
    keeps_rows = shape.is_keyed and context.settings.dropped_keys == "keep"
    comparison = Comparison(context.flow, context.load_name, allows_surplus=keeps_rows)
    compare = partial(comparison.differences, recomputed, excused=dropped)
    if stored.store.type != "standard" or not others:
        return compare(replace(stored, state=without_request(stored.state, *(r.pk for r in others)))).count
    # A standard store does not say who wrote a row. The results of an earlier release's requests do.
    if all(each.has_files and not each.output for each in own):
        alone = built(empty, list(by_themselves(own, rows_writer(context, "alone"))))
        return compare(replace(empty, state=alone.state), stored).count
    keys = [_keys_of(context, others), *filter(None, [dropped])]
    return compare(stored, excused=pa.concat_tables(keys, promote_options="permissive")).count


def _keys_of(context: RunContext, requests: Sequence[LoadRequest]) -> pa.Table:
    reader = KeyReader(context)
    keys = select_keys(storage(), reader.target, [*filter(None, map(reader.written, requests))])
    with connect(storage()) as database:
        return database.sql(f"SELECT {quote_all(reader.target.key)} FROM ({keys})").to_arrow_table()
