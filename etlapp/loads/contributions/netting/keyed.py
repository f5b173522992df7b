"""The rows and deletions for a standard store or a table with a key."""

from collections.abc import Sequence

from etlapp.loads.contributions.kept import (
    Kept,
    began_without_data,
    left_in_table,
)
from etlapp.loads.contributions.netting.netted import Netted
from etlapp.loads.contributions.others import OtherWrites
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import deletion_writer, rows_writer
from etlapp.loads.steps.safeguards.dropped.snapshot_deletions import KEYS_STAY
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory
from etlapp.loads.steps.safeguards.repeats.duplicates import RECORDS_OVERWRITTEN, overwritten_rows
from etlapp.loads.warehouse import present, storage
from etlcore.checks.review.drift import is_row_for_row
from etlcore.errors import LoadlightError
from etlcore.fields import RECORDMODE
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing.contributions.files import (
    CAUSE,
    DROPPED,
    NEW,
    NOTHING,
    ContributionFile,
)
from etlcore.publishing.contributions.keyed import KeyedNetting, Settings
from etlcore.publishing.contributions.netting import Netting
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.keys.written import IS_THERE, select_keys
from etlcore.publishing.snapshot_deletions import deletion_rows, first_keys
from etlcore.publishing.write_sets import WriteSets
from etlcore.storage.duckdb_connection import connect, quote, stream
from etlcore.stores.activation.faults import key_text
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.writes import written_fields

ROWS_GONE = MessageKind("I", "DELTA", 41)


def keyed_rows(
    context: RunContext, shape: Shape, kept: Kept, netting: Netting, writes: OtherWrites, log: MessageLog
) -> Netted:
    load, write = context.settings, rows_writer(context, f"net-{context.number}")
    settings = Settings(
        owns_rows=shape.owns_rows,
        may_share=not shape.owns_rows and not is_row_for_row(shape.chain),
        may_delete=shape.may_delete,
        last_by_key=load.duplicates == "last" and shape.has_states,
        keeps_dropped=load.dropped_keys == "keep" and not netting.sets.fields("sum"),
        keeps_extremes=load.repeats == "allow" and not context.is_whole_rebuild,
    )
    others = writes.by_fields()
    keyed = KeyedNetting(netting, settings, others)
    if context.is_whole_rebuild and not kept.is_trusted:
        _start_afresh(context, keyed, is_shared=any(each.keeps_any_row for each in others))
    keyed.add_left(left_in_table(context, kept))
    keyed.find()
    target, database = netting.target, netting.database
    if load.duplicates != "last" and RECORDS_OVERWRITTEN not in log.counts and (found := keyed.overwritten()):
        fields = netting.sets.fields("overwrite")
        log.report(overwritten_rows(context, found, first_keys(database, "overwritten", target), fields))
    if keyed.spared and KEYS_STAY not in log.counts:
        cause = "Keys that have left this load stay, as another load has delivered them"
        log.report(Finding(KEYS_STAY, cause, keyed.spared, "key", first_keys(database, "spared", target)))
    if keyed.gone:
        log.report(_rows_gone(target.name, keyed.gone, first_keys(database, "gone", target)))
    flag = deletion_writer(context, f"left-{context.number}")
    vanished: list[object] = [flag(rows).content() for rows in keyed.deletions(has_left=True)]
    replaced: list[object] = [write(rows).content() for rows in keyed.deletions(has_left=False)]
    output = (
        None
        if keyed.is_plain
        else Output(context.number, list(map(write, keyed.rows())), netting.sets.listed)
    )
    return Netted(output=output, vanished=vanished, replaced=replaced)


def _start_afresh(context: RunContext, keyed: KeyedNetting, is_shared: bool) -> None:
    history = KeyHistory(context, with_repairs=bool(began_without_data(context.route)))
    if is_shared:
        raise LoadlightError(
            f"It is not known what {context.load_name} has added to {context.target_name}, whose sums "
            "other loads fill too. Delete the requests of these loads, and load everything again."
        )
    keys = select_keys(storage(), history.target, [each for own in history.own for each in own.requests])
    writes = {
        name: how for each in written_fields(context.flow, context.load_name) for name, how in each.items()
    }
    keyed.start_afresh(f"FROM ({keys}) WHERE {IS_THERE}", writes)


def without_old_rows(
    context: RunContext, shape: Shape, files: Sequence[ContributionFile], results: Output, log: MessageLog
) -> Netted:
    """The results overwrite their rows. A record without a result leaves the row that has its key."""
    if sum(file.rows for file in files) == sum(file.rows for file in results.files):
        return Netted()
    layout, target, copied = shape.layout, shape.layout.target, shape.copied_key
    leaving = [NOTHING] if context.settings.dropped_keys == "keep" else [NOTHING, DROPPED]
    key = ", ".join(
        f"{quote(layout.key_fields[layout.by.index(copied[name])].name)} AS {quote(name)}"
        for name in target.key
    )
    sql = (
        f"SELECT {key} FROM ({layout.select(storage(), files, WriteSets(target))}) WHERE {RECORDMODE} IN "
        f"{leaving} AND {CAUSE} <> {NEW}"
    )
    write, deletions, examples = rows_writer(context, "left"), list[ResultFile](), list[str]()
    with connect(storage()) as database:
        for keys in stream(database, sql):
            # A manually activated store may not show yet what the load has written.
            is_shown = context.flow.stores[target.name].activation != "manual"
            if keys := present()[target.name].read(target.key, keys) if is_shown else keys:
                deletions.append(write(deletion_rows(keys, target)))
                examples += (
                    key_text(keys.slice(row, 1), target.key) for row in range(min(len(keys), EXAMPLES))
                )
    if count := sum(file.rows for file in deletions):
        log.report(_rows_gone(target.name, count, tuple(examples[:EXAMPLES])))
    return Netted(vanished=[file.content() for file in deletions])


def _rows_gone(target: str, count: int, examples: tuple[str, ...]) -> Finding:
    return Finding(ROWS_GONE, f"Rows that no record fills any more leave {target}", count, "row", examples)
