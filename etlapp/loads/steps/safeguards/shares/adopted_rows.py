"""Other loads' rows that count as a load's own when a record moves: a migration's, or those it mends."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Max

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import Run, RunContext
from etlapp.loads.steps.outputs import in_target
from etlapp.loads.steps.safeguards.keys.key_history import KNOWS_ALL_KEYS, KeyHistory
from etlapp.loads.steps.safeguards.shares.inherited_rows import forerunners
from etlapp.loads.steps.safeguards.shares.regular_loads import KEEPS_MOVED, regular_requests
from etlapp.loads.warehouse import storage
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.storage.duckdb_connection import connect, quote, quote_all
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import fields_behind


class Adopted(NamedTuple):
    heir: Run  # Its load's filter tells which of the inherited rows count.
    inherited: list[LoadRequest]
    regular: list[LoadRequest]

    @property
    def requests(self) -> list[LoadRequest]:
        return sorted({*self.inherited, *self.regular}, key=lambda each: each.pk)


def adopted_by(run: Run, unless: tuple[str, str] = KEEPS_MOVED) -> Adopted:
    if run.settings.mode != "full":
        return Adopted(run, _migrations(run), [])
    found = regular_requests(run, unless).select_related("target")
    # A load has been asked about the keys from before it last accounted for all of them.
    since = dict(found.filter(KNOWS_ALL_KEYS).order_by().values_list("load").annotate(last=Max("pk")))
    regular = [each for each in found if each.pk >= since.get(each.load_id, 0)]
    if not (delta := found.filter(mode="delta").last()):
        other_data = [each for each in _migrations(run) if each.source_id != run.source_id]
        return Adopted(run, other_data, regular)
    return Adopted(delta, [each for each in _migrations(delta) if each.load_id != run.load_id], regular)


def _migrations(run: Run) -> list[LoadRequest]:
    """A load of other data that has only been quiet may use the same numbers for other records."""

    def is_over(other: LoadRequest) -> bool:
        if other.source_id == run.source_id or not (other.load and other.load.active_id):
            return True
        is_by_hand = other.settings.mode == "full" or other.reads_files
        return is_by_hand and not other.settings.schedule

    found = forerunners(run)
    over = {load for load, last in {each.load_id: each for each in found}.items() if is_over(last)}
    return [each for each in found if each.load_id in over]


def with_adopted(context: RunContext, adopted: Adopted, owned: str, now: Written, among: str = "") -> str:
    """Adds to the SQL for a load's keys those that the adopted requests were the last to write.

    It leaves out the keys that these have removed. Each key comes with its last REQUEST.
    """
    history = KeyHistory(context)
    if not (theirs := written_whole(history, adopted.requests)):
        return owned
    target, numbers = history.target, {each.request for each in theirs}
    since = in_target(context).filter(load=context.load_id, pk__gt=min(numbers)).select_related("target")
    own = [*filter(None, map(history.written, since)), now]
    rivals = history.rivals(context, and_repairs=True, since=min(numbers))
    later = [*own, *(each for each in rivals if each.request not in numbers)]
    keys = select_keys(storage(), target, [*theirs, *later], among=among)
    outside = KeyHistory(adopted.heir).outside_share(context, adopted.inherited) if adopted.inherited else []
    same_key, key = same_values((target[name] for name in target.key), "one", "other"), quote_all(target.key)
    foreign = [each for each in adopted.inherited if each.pk in numbers]
    return f"""
        WITH last AS MATERIALIZED (FROM ({keys}) WHERE {REQUEST} IN {sorted(numbers)})
        SELECT {key}, max({REQUEST}) AS {REQUEST} FROM (
            SELECT {key}, {REQUEST} FROM ({owned}) AS one
            ANTI JOIN (FROM last WHERE NOT {IS_THERE}) AS other ON {same_key}
            UNION ALL SELECT {key}, {REQUEST} FROM last AS one
            ANTI JOIN ({select_keys(storage(), target, outside)}) AS other ON {same_key}
            WHERE {IS_THERE} AND {_is_not_apart(context, history, foreign, theirs, own)}
        ) GROUP BY ALL"""


def written_whole(history: KeyHistory, requests: Sequence[LoadRequest]) -> list[Written]:
    """Rows from before the key gained a field have a hold of their own."""
    found = filter(None, map(history.written, requests))
    return [each for each in found if each.names.keys() >= set(history.target.key)]


def _is_not_apart(
    run: Run,
    history: KeyHistory,
    foreign: Sequence[LoadRequest],
    theirs: Sequence[Written],
    own: Sequence[Written],
) -> str:
    """The condition that no key field, such as a version or a company, marks a row as another load's."""
    if not foreign:
        return "true"
    target, chain = history.target, compile_load(run.flow, run.load_name)
    ours, behind = select_keys(storage(), target, own), {n: fields_behind(chain, [n]) for n in target.key}
    constant = [quote(name) for name, each in behind.items() if each.is_complete and not each.names]
    tests = [f"list_contains((SELECT list(DISTINCT {name}) FROM ({ours})), {name})" for name in constant]
    # Only an init that has read all of its source shows which values that source does not have.
    inits = in_target(run).filter(load=run.load_id, mode="delta", pointer_before__isnull=True)
    has_read_all = inits.filter(read__gt=0).exists() or (run.mode == "delta" and not run.pointer_before)
    if has_read_all and not run.reads_files:
        for load in {each.load_id for each in foreign if each.source_id != run.source_id}:
            numbers = {each.pk for each in foreign if each.load_id == load}
            its = select_keys(storage(), target, (each for each in theirs if each.request in numbers))
            if _has_own_value(its, ours, target.key):
                tests.append(f"{REQUEST} NOT IN {sorted(numbers)}")
    return f"({REQUEST} NOT IN {[each.pk for each in foreign]} OR {' AND '.join(tests) or 'true'})"


def _has_own_value(theirs: str, ours: str, key: Sequence[str]) -> bool:
    """Whether their several keys all have one value in a field, and none of our several has it."""
    names = list(map(quote, key))
    single = ", ".join(f"if(min({name}) = max({name}), min({name}), NULL) AS {name}" for name in names)
    lacking = " OR ".join(f"bool_and(ours.{name} <> theirs.{name})" for name in names)
    sql = f"""SELECT count(*) > 1 AND ({lacking})
        FROM ({ours}) AS ours, (SELECT {single} FROM ({theirs}) HAVING count(*) > 1) AS theirs"""
    with connect(storage()) as database:
        return bool(database.sql(sql).fetchall()[0][0])
