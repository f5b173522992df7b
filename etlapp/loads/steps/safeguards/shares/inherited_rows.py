"""Rows that another load wrote in a load's place, such as a migration, and that this load looks after."""

from collections.abc import Sequence

from django.db.models import Min, Q

from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import HAS_ARRIVED, REPOST
from etlapp.loads.steps.context import Run, RunContext
from etlapp.loads.steps.safeguards.appended.inbound_layer import is_row_for_row
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory, KeyReader, same_targets
from etlapp.loads.steps.safeguards.shares.own_rows import Share
from etlapp.loads.steps.safeguards.shares.repair_loads import full_repairs_among
from etlapp.loads.warehouse import storage
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.storage.duckdb_connection import quote_all
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output
from etlcore.transform.effect import effect_of


def forerunners(run: Run) -> list[LoadRequest]:
    """The requests of repair loads, and of the loads that have delivered nothing since this one began.

    A snapshot or a full load only follows what looks like a migration, as it may be a repair load itself.
    """
    flow, load, mode = run.flow, run.load_name, run.settings.mode
    if not flow.structure(run.target_name).key:
        return []
    arrived = LoadRequest.objects.filter(HAS_ARRIVED, target__in=same_targets(run), load__isnull=False)
    others = arrived.exclude(load=run.load_id).filter(written__gt=0)
    if not others.exists():
        return []
    if not (effect_of(flow, load).only_overwrites and is_row_for_row(flow, load)):
        return []
    own = arrived.filter(load=run.load_id).aggregate(any=Min("pk"), read=Min("pk", filter=Q(read__gt=0)))
    # A full load may follow the init without data.
    is_later = Q(pk__gt=own["read"] or run.number) | (Q(pk__gt=own["any"] or run.number) & ~Q(mode="full"))
    living = others.filter(is_later).exclude(mode=REPOST).values("load")
    reader, share = KeyReader(run), Share(run)
    is_chosen = ~Q(load__in=living)
    if mode == "delta":
        is_chosen |= full_repairs_among(arrived, run, reader.flow_of, True, share.is_clear)
    chosen = others.filter(is_chosen).select_related("target").order_by("pk")
    fields = reader.fields_of(run)

    def is_forerunner(other: LoadRequest) -> bool:
        plan, theirs = reader.flow_of(other.plan_id), reader.fields_of(other)
        if not (fields == theirs or 2 * len(fields & theirs) > min(len(fields), len(theirs))):
            return False  # It fills further fields of the same rows.
        if (is_clear := share.is_clear(plan, other.load_name)) and mode == "delta":
            return True
        # Where the rows do not show whose they are, a delta too only follows what looks like a migration.
        settings = plan.loads[other.load_name]
        is_once = not settings.schedule and (settings.mode == "full" or plan.reads_files(other.source_name))
        is_other_data = other.source_id != run.source_id or bool(other.file)
        if is_clear and mode == "snapshot":
            return is_once
        return is_once and is_other_data and not share.conflicts(plan, other.load_name)

    kinds = {(each.plan_id, each.load_id): each for each in chosen}
    matching = {kind for kind, each in kinds.items() if is_forerunner(each)}
    return [each for each in chosen if (each.plan_id, each.load_id) in matching]


def reads_everything(run: Run) -> bool:
    return run.mode in ("full", "snapshot") or (run.mode == "delta" and not run.pointer_before)


def must_read_inherited(run: Run) -> bool:
    """Whether a database must not apply the filter, as it would hide the inherited rows that have left."""
    settings = run.settings
    return bool(
        reads_everything(run) and settings.filter and settings.dropped_keys != "keep" and forerunners(run)
    )


def with_inherited(
    context: RunContext,
    owned: str,
    now: Sequence[Written] = (),
    among: str = "",
    after: Sequence[Output] = (),
) -> str:
    """Adds to the SQL for a load's keys those of its share that a forerunner was the last to write.

    `owned` may be empty. Each key comes with its last REQUEST.
    """
    if not (earlier := forerunners(context)):
        return owned
    history = KeyHistory(context, after)
    target, numbers = history.target, [each.pk for each in earlier]
    own = LoadRequest.objects.filter(HAS_ARRIVED, load=context.load_id, target=context.target_id)
    requests = [*earlier, *own.filter(pk__gt=numbers[0]).select_related("target")]
    later = [*history.own_ahead(), *history.rivals(context, and_repairs=True, since=numbers[0]), *now]
    keys = select_keys(
        storage(), target, [*filter(None, map(history.written, requests)), *later], among=among
    )
    outside = select_keys(storage(), target, history.outside_share(context, earlier), among=among)
    columns = f"{quote_all(target.key)}, {REQUEST}"
    same_key = same_values((target[name] for name in target.key), "last", "outside")
    inherited = f"""SELECT {columns} FROM ({keys}) AS last
        ANTI JOIN ({outside}) AS outside ON {same_key}
        WHERE {IS_THERE} AND {REQUEST} IN {numbers}"""
    if not owned:
        return inherited
    both = f"SELECT {columns} FROM ({owned}) UNION ALL {inherited}"
    return f"SELECT {quote_all(target.key)}, max({REQUEST}) AS {REQUEST} FROM ({both}) GROUP BY ALL"
