"""A routine may relate the records that belong together, and a repost brings only some of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.error_stack.entries import Stack, by_sequence
from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.steps.staged import staged_paths, staged_rows
from etlapp.loads.warehouse import storage
from etlcore.fields import POSITION, RECORDMODE, Field
from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.publishing.rejects import SourceRecord, restaged, source_records
from etlcore.staging.keys import columns_behind, key_texts
from etlcore.storage.batches import in_lists, row_bytes
from etlcore.transform.effect import effect_of

GROUPS_PARTED = MessageKind("W", "STACK", 7)


def warn_of_parted_groups(context: RunContext, log: MessageLog) -> None:
    """Runs the groups as their requests would have had them, and compares that with how they were run."""
    request = context.request
    flow, load, stack = request.plan.flow, request.settings, Stack.of(request)
    specs = [flow.transformations[name] for name in load.transformation]
    if not any(spec.start_routine or spec.end_routine or spec.expert_routine for spec in specs):
        return
    effect = effect_of(flow, request.load_name)
    # With no semantic key, a routine's totals may come in parts, unless one part overwrites the other.
    if not (load.semantic_key or effect.overwrites):
        return
    key, names = effect.semantic_key, flow.structure(request.target.name).names
    with Trials.of(context) as trials:

        def rows_of(records: Sequence[SourceRecord]) -> Counter[str]:
            staged = restaged(sorted(records, key=lambda record: record.position), stack.columns)
            rows = trials.rows(flow, staged) if records else None
            return Counter(map(repr, rows.select([*names, RECORDMODE]).to_pylist() if rows else ()))

        def is_parted(sequences: Collection[int]) -> bool:
            by_origin: dict[LoadRequest, list[SourceRecord]] = defaultdict(list)
            records = []
            for entries in by_sequence(request.load_id, sequences):
                records += _flat(stack.records(entries))
                for origin in LoadRequest.objects.filter(pk__in=entries.values("request")):
                    by_origin[origin] += _flat(stack.in_their_places(entries.filter(request=origin)))
            apart, together = rows_of(records), Counter[str]()
            for origin, reposted in by_origin.items():
                loaded = list(_loaded_with(stack, origin, key, reposted))
                apart += rows_of(loaded)
                together += rows_of([*loaded, *reposted])
            return apart != together

        has_parted = any(map(is_parted, _in_whole_groups(request, key)))
    if has_parted:
        group = ", ".join(field.name for field in key) or "package"
        text = (
            f"A routine relates the records of one {group}, and gives another result for the reposted ones "
            "than it would have given with the others of their request. Set the repost red, delete the "
            "requests that rejected them, and load the corrected source."
        )
        log.add(Message(GROUPS_PARTED, text))


def _in_whole_groups(repost: LoadRequest, key: Sequence[Field]) -> Iterator[list[int]]:
    """The sequences of its records, about a package's bytes at a time."""
    groups: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for rows in staged_rows(repost):
        keys = key_texts(rows, key).to_pylist() if key else [""] * rows.num_rows
        for text, *record in zip(keys, rows[POSITION].to_pylist(), row_bytes(rows).tolist(), strict=True):
            groups[hash(text)].append(tuple(record))
    for some in in_lists(groups.values(), lambda group: sum(size for _, size in group)):
        yield [sequence for group in some for sequence, _ in group]


def _loaded_with(
    stack: Stack, origin: LoadRequest, key: Sequence[Field], reposted: Sequence[SourceRecord]
) -> Iterator[SourceRecord]:
    """That request's loaded records with one of these keys or, with no key, from the same packages."""
    keys = key_texts(restaged(reposted, stack.columns), key) if key else None
    fields, positions = stack.fields_under(origin.plan_id), pa.array([each.position for each in reposted])
    source = origin.plan.flow.structure(origin.source_name)
    stacked = set(origin.stack_entries.values_list("position", flat=True))
    columns = [POSITION, *(fields.stored.get(name, name) for name in columns_behind(key))]

    def belong(rows: pa.Table) -> pa.Array:
        if keys is None:
            return pa.repeat(pc.any(pc.is_in(rows[POSITION], positions)), rows.num_rows)
        is_known = all(field.name in rows.column_names for field in key)
        return pc.is_in(key_texts(rows, key), keys) if is_known else pa.repeat(True, rows.num_rows)

    for path in staged_paths(origin) if origin.has_files else ():
        rows = storage().read_arrow(path, columns)
        names = {stored: name for name, stored in fields.stored.items() if stored in rows.column_names}
        if (chosen := belong(rows.rename_columns(names))).true_count:
            for record in source_records(storage().read_arrow(path).filter(chosen), source):
                if record.position not in stacked:
                    yield replace(record, values=fields.values(record.values))
    for records in stack.in_their_places(origin.stack_entries.filter(taken_by__mode=REPOST)):
        yield from compress(records, belong(restaged(records, stack.columns)).to_pylist()) if key else records


def _flat(lists: Iterable[list[SourceRecord]]) -> list[SourceRecord]:
    return [record for records in lists for record in records]
