"""Takes the rows of a selection out of a store."""

from dataclasses import replace
from itertools import count

import pyarrow as pa
from django.db.models import Max

from etlapp.loads.models import Contributions, Light, LoadRequest
from etlapp.loads.repairs.effects import Repaired
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import in_target, results_of, rows_writer
from etlapp.loads.warehouse import present, storage
from etlcore.checks.review.load import condenses_packages
from etlcore.errors import LoadlightError
from etlcore.fields import RECORD, RECORDMODE
from etlcore.publishing.repairs.removals import parse_selections, selected_rows
from etlcore.publishing.snapshot_deletions import deletion_rows
from etlcore.stores.activation.edits import identity_fields
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import write_table
from etlcore.stores.state import Edit, Output, TableFile


def removed(context: RunContext) -> Repaired:
    """The keys of the rows are kept for good, so that no later rework or rebuild brings them back."""
    store, write = present()[context.target_name], rows_writer(context, f"removed-{context.number}")
    _require_tied_rows(context)
    target, numbers = store.structure, count(1)
    known_by = replace(target, fields=tuple(identity_fields(target, store.store.type == "append")))
    files, deletions = list[TableFile](), list[object]()
    for rows in selected_rows(store, parse_selections(context.selection)):
        keys = rows.select(known_by.names).append_column(REQUEST, pa.repeat(context.number, rows.num_rows))
        keys = keys.append_column(RECORDMODE, pa.repeat("D", rows.num_rows))
        path = context.path(f"removed-keys-{next(numbers)}", ".parquet")
        files.append(TableFile(**write_table(storage(), path, known_by, keys, ())))
        if store.store.is_keyed:
            deletions.append(write(deletion_rows(rows, target)).content())
    edit = Edit(removed=files) if files and not store.store.is_keyed else None
    return Repaired(Output(context.number, [], [], edit=edit), vanished=deletions, removed=files)


def lost_rebuilds(context: RunContext) -> list[str]:
    """For the preview. A rebuild keeps removed rows out by the records that they were made of."""
    writing = in_target(context).filter(load__isnull=False, written__gt=0)
    writing = writing.exclude(mode="delta", source_store__isnull=False).order_by()
    lasts = LoadRequest.objects.filter(pk__in=writing.values("load").annotate(last=Max("pk")).values("last"))
    return [
        f"A routine of {each.load_name} merges records. Once rows of one of its requests are removed, the "
        "load cannot be rebuilt until that request is undone or deleted."
        for each in lasts
        if condenses_packages(each.flow, each.load_name)
        or any(
            storage().read_parquet(file.path, [RECORD])[RECORD].null_count for file in results_of(each)[:1]
        )
    ]


def _require_tied_rows(context: RunContext) -> None:
    green = Contributions.objects.filter(
        request__target=context.target_id, request__state__in=Light.GREEN.states
    )
    lasts = green.values("request__load").annotate(last=Max("request")).values("last")
    if (
        merged := Contributions.objects.filter(request__in=lasts, relates="all")
        .select_related("request")
        .first()
    ):
        request = merged.request
        raise LoadlightError(
            f"A routine of {request.load_name} merges records, so it is not known which of them are "
            "behind these rows, and the next delta would bring them back. Remove the records from "
            f"{request.source_name} instead."
        )
