"""Loads that make several rows of one record, by rule groups or a routine. A new state may make fewer."""

from typing import NamedTuple

from etlapp.loads.models import LoadRequest
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.safeguards.shares.adopted_rows import adopted_by
from etlapp.loads.warehouse import storage
from etlcore.checks.review.drift import is_row_for_row
from etlcore.fields import RECORD
from etlcore.sources.files.scope import files_in
from etlcore.stores.state import Output
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import effect_of
from etlcore.transform.keys import copied_fields, fields_behind


class Spread(NamedTuple):
    identity: list[str]  # The target's key fields that all the rows of a record share.
    is_whole: bool  # No other record has these values.


def spread_of(request: LoadRequest, output: Output) -> Spread | None:
    flow, load = request.plan.flow, request.load_name
    if not _meets_earlier_rows(request):
        return None
    chain = compile_load(flow, load)
    has_groups = any(len(rules.groups) > 1 for rules in chain)
    if not (has_groups or request.added or _has_added(request)):
        return None
    if effect_of(flow, load).accumulates:
        return None
    if request.source_store_id and request.mode == "delta" and not is_row_for_row(chain):
        return None  # The store's present records tell more.
    source_key, key = set(chain[0].source.key), chain[-1].target.key
    behind = {name: fields_behind(chain, [name]) for name in key}
    copies = copied_fields(chain, key)
    if any(rules.spec.expert_routine for rules in chain):
        copies = {name: min(each.names) for name, each in behind.items() if len(each.names) == 1}
    if source_key and source_key <= set(copies.values()):
        identity = [name for name, copied in copies.items() if copied in source_key]
        return Spread(identity, True) if len(identity) < len(key) else None
    others = [each for name, each in behind.items() if name not in copies]
    if (
        has_groups
        and not source_key
        and copies
        and others
        and all(e.is_complete and not e.names for e in others)
    ):
        return Spread(list(copies), True)
    # A row that a routine has added without RECORD belongs to no record.
    records = (storage().read_parquet(file.path, [RECORD])[RECORD] for file in output.files)
    return None if any(each.null_count for each in records) else Spread(list(copies), False)


def _has_added(request: LoadRequest) -> bool:
    if Route.of(request).requests().filter(added__gt=0).exists():
        return True
    return any(each.added for each in adopted_by(request).requests)


def _meets_earlier_rows(request: LoadRequest) -> bool:
    """A snapshot looks for all its own keys that are gone, and so does an init unless it reads files."""
    is_delta = request.mode == "delta" and bool(
        request.pointer_before or files_in(request.bounds) or adopted_by(request).inherited
    )
    return bool(request.load_id) and (is_delta or request.mode == "full")
