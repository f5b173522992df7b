"""What a delta from a store gives its target: its records' new rows, less what those records gave before."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from etlapp.loads.contributions.bookings import has_reversals, keep_bookings
from etlapp.loads.contributions.entries import Entries
from etlapp.loads.contributions.keeping import merged, staged_columns, write_contributions, writer
from etlapp.loads.contributions.kept import (
    RELATIONS,
    Kept,
    began_without_data,
    green_requests,
    kept_for,
    left_in_table,
    stand_ins,
)
from etlapp.loads.contributions.others import OtherWrites
from etlapp.loads.contributions.reposts import require_entries_for_rejects
from etlapp.loads.contributions.restatements import check_restatements
from etlapp.loads.contributions.shortcuts import is_uniform, knows_old_keys
from etlapp.loads.error_stack.stacking import HeldBack
from etlapp.loads.models import Contributions
from etlapp.loads.models.notes import Notes, Rework
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import RunContext, packages_of
from etlapp.loads.steps.outputs import deletion_writer, rows_writer
from etlapp.loads.steps.safeguards.dropped.snapshot_deletions import KEYS_STAY
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory
from etlapp.loads.steps.safeguards.repeats.duplicates import RECORDS_OVERWRITTEN, overwritten_rows
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import present, storage
from etlcore.checks.review.drift import is_row_for_row
from etlcore.errors import LoadlightError
from etlcore.fields import POSITION, RECORDMODE
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing.contributions.appending import appended_rows
from etlcore.publishing.contributions.files import (
    CAUSE,
    CHANGED,
    DROPPED,
    NEW,
    NOTHING,
    PLACE,
    ContributionFile,
)
from etlcore.publishing.contributions.keyed import KeyedNetting, Settings
from etlcore.publishing.contributions.netting import Netting, cube_reversals, standing
from etlcore.publishing.contributions.reworks import by_run
from etlcore.publishing.contributions.shapes import Shape, keeps_contributions
from etlcore.publishing.keys.written import IS_THERE, select_keys
from etlcore.publishing.snapshot_deletions import deletion_rows, first_keys
from etlcore.publishing.write_sets import WriteSets
from etlcore.storage.duckdb_connection import connect, quote, stream
from etlcore.stores.activation.faults import key_text
from etlcore.stores.layout import ROW
from etlcore.stores.state import Edit, Output, ResultFile
from etlcore.transform.flags import flag_values
from etlcore.transform.writes import written_fields

ROWS_GONE = MessageKind("I", "DELTA", 41)


@dataclass
class Netted:
    contributions: Contributions | None = None
    output: Output | None = None  # None if the packages' results are all.
    vanished: list[object] = field(default_factory=list)  # Deletions that DELETE_FLAG() only flags.
    replaced: list[object] = field(default_factory=list)


def relates(context: RunContext) -> str:
    return max(
        (package.relates for package in packages_of(context, "relates")), key=RELATIONS.index, default=""
    )


def net(context: RunContext, held: HeldBack, results: Output, log: MessageLog) -> Netted:
    flow, load, rework = context.flow, context.load_name, context.notes.rework
    is_init = context.mode == "delta" and not context.pointer_before and not context.is_without_data
    if not (keeps_contributions(flow, load) and (rework or is_init)):
        return Netted()
    shape = Shape(flow, load)
    kept = kept_for(context, shape) if rework else Kept()
    if kept is None:
        raise LoadlightError(
            f"Other requests have changed what {load} has booked since this one began. Restart it on the "
            "current definitions."
        )
    if context.mode == REPOST:
        require_entries_for_rejects(context)
    files, netted = write_contributions(context, shape, held), Netted()
    if rework and files and knows_old_keys(context, shape, kept, Entries(context, shape)):
        netted = _without_old_rows(context, shape, files, results, log)
    elif rework and not rework.has_exact_images and (files or context.is_rebuild):
        with connect(storage()) as database:
            sets = WriteSets(shape.layout.target, results.writes)
            write = writer(context.path, shape.layout, sets.listed, f"own-{context.number}")
            netting = Netting(
                database, storage(), shape.layout, sets, kept.segments, files, shape.appends, write
            )
            netted = _Nets(context, shape, kept, netting, results, log).netted(rework)
            files = netting.files
    own = _contributions(context, shape, kept, rework, files)
    netted.contributions = own if context.is_dry_run else merged(context, shape.layout, kept, own)
    return netted


def _without_old_rows(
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


def _contributions(
    context: RunContext, shape: Shape, kept: Kept, rework: Rework | None, files: Sequence[ContributionFile]
) -> Contributions:
    is_whole = rework is None or rework.reworks_all
    is_mended = rework is None or (context.is_rebuild and not context.selection)
    is_related = "all" if rework and rework.was_escalated else "" if is_whole else kept.relates
    return Contributions(
        request_id=context.number,
        since=(shape.appends and context.repeats_id) or context.number if rework else 0,
        files=[file.content() for file in files],
        lookups=[file for package in packages_of(context, "lookups") for file in package.lookups or ()],
        relates=max(relates(context), is_related, key=RELATIONS.index),
        followed_to=rework.followed_to if rework and not is_whole else context.stores_as_of,
        is_uniform=is_whole or is_uniform(context, kept),
        differing_keys=0 if is_mended else kept.rows[-1].differing_keys,
    )


class _Nets:
    def __init__(
        self,
        context: RunContext,
        shape: Shape,
        kept: Kept,
        netting: Netting,
        results: Output,
        log: MessageLog,
    ) -> None:
        self._context, self._shape, self._kept, self._netting = context, shape, kept, netting
        self._results, self._log, self._others = results, log, OtherWrites(context, shape)
        self._write = rows_writer(context, f"net-{context.number}")
        self._is_whole_rebuild = context.is_rebuild and not context.selection

    def netted(self, rework: Rework) -> Netted:
        context, shape, netting = self._context, self._shape, self._netting
        if shape.has_states or netting.touched or self._is_whole_rebuild or has_reversals(netting):
            keep_bookings(context, shape, self._kept, netting, self._others, self._log)
        if not (shape.has_states or netting.touched or self._is_whole_rebuild or netting.has_own_rows):
            return Netted()
        check_restatements(context, self._kept, rework, netting, relates(context), self._log)
        self._supersede_entries()
        if shape.is_keyed:
            return self._keyed()
        # Rows that other loads have brought in its place can only be taken back by their amounts.
        if self._is_whole_rebuild and not (began_without_data(context.route) and self._kept.is_trusted):
            return Netted(output=self._swapped())
        return Netted(output=self._appended(rework) if shape.appends else self._cube())

    def _supersede_entries(self) -> None:
        context, entries = self._context, Entries(self._context, self._shape)
        if self._shape.has_states and context.mode != REPOST and entries.has_waiting:
            read = self._netting.stream(
                f"SELECT DISTINCT {self._shape.layout.key} FROM ({self._netting.new})"
            )
            context.progress.add_notes(
                Notes(cancelled=[each for keys in read for each in entries.waiting_among(keys)])
            )

    def _output(self, files: Iterable[ResultFile]) -> Output:
        return Output(self._context.number, list(files), self._netting.sets.listed)

    def _cube(self) -> Output:
        netting = self._netting
        reversals = list(map(self._write, cube_reversals(netting)))
        if not netting.has_own_rows:
            return self._output([*reversals, *self._results.files])
        return self._output(
            [*reversals, *map(self._write, netting.stream(netting.rows(standing(netting.new))))]
        )

    def _appended(self, rework: Rework) -> Output:
        context, shape, layout = self._context, self._shape, self._shape.layout

        def records() -> Iterator[pa.Table]:
            for rows in staged_rows(context, staged_columns(layout)):
                causes = pa.repeat(CHANGED if shape.has_states else NEW, rows.num_rows)
                keys = layout.keys_of(rows).append_column(
                    CAUSE, rows[CAUSE] if CAUSE in rows.column_names else causes
                )
                yield keys.append_column(POSITION, rows[POSITION]).append_column(RECORDMODE, rows[RECORDMODE])

        is_tied = not (shape.only_passes_on and self._kept.relates)
        flags = flag_values(context.flow, context.load_name, context.stores, context.today)
        amounts = shape.amounts if is_tied else None
        rows = appended_rows(
            self._netting, records(), self._results, amounts, flags, shape.has_states, rework.runs_images
        )
        return self._output(map(self._write, rows))

    def _swapped(self) -> Output:
        """All the load's rows leave the store. In an append store, the new ones keep their requests."""
        context, netting = self._context, self._netting
        entries = f"({standing(netting.untouched)}) UNION ALL ({standing(netting.new)})"
        place = PLACE if self._shape.appends else str(context.number)
        turn = f"row_number() OVER (ORDER BY {place}, {POSITION}, {ROW})" if self._shape.appends else "0"
        sql = netting.rows(
            f"SELECT *, {turn} AS __turn FROM ({entries})", position="__turn", more=f"{place} AS __request"
        )
        by_request: dict[int, list[ResultFile]] = {}
        for batch in netting.stream(sql + " ORDER BY __turn" * self._shape.appends):
            for rows in by_run(batch, "__request"):
                by_request.setdefault(rows["__request"][0].as_py(), []).append(
                    self._write(rows.drop_columns("__request"))
                )
        own = self._output(by_request.pop(context.number, []))
        earlier = [replace(own, request=number, files=files) for number, files in by_request.items()]
        dropped = green_requests(context.route).filter(pk__lt=context.number).values_list("pk", flat=True)
        first = stand_ins(context) if began_without_data(context.route) else []
        return replace(own, edit=Edit([*dropped, *first], earlier))

    def _keyed(self) -> Netted:
        context, shape, netting, load = self._context, self._shape, self._netting, self._context.settings
        settings = Settings(
            owns_rows=shape.owns_rows,
            may_share=not shape.owns_rows and not is_row_for_row(shape.chain),
            may_delete=shape.may_delete,
            last_by_key=load.duplicates == "last" and shape.has_states,
            keeps_dropped=load.dropped_keys == "keep" and not netting.sets.fields("sum"),
            keeps_extremes=load.repeats == "allow" and not self._is_whole_rebuild,
        )
        others = self._others.by_fields()
        keyed = KeyedNetting(netting, settings, others)
        if self._is_whole_rebuild and not self._kept.is_trusted:
            self._start_afresh(keyed, is_shared=any(each.keeps_any_row for each in others))
        keyed.add_left(left_in_table(context, self._kept))
        keyed.find()
        target, database = netting.target, netting.database
        if (
            load.duplicates != "last"
            and RECORDS_OVERWRITTEN not in self._log.counts
            and (found := keyed.overwritten())
        ):
            fields = netting.sets.fields("overwrite")
            self._log.report(
                overwritten_rows(context, found, first_keys(database, "overwritten", target), fields)
            )
        if keyed.spared and KEYS_STAY not in self._log.counts:
            cause = "Keys that have left this load stay, as another load has delivered them"
            self._log.report(
                Finding(KEYS_STAY, cause, keyed.spared, "key", first_keys(database, "spared", target))
            )
        if keyed.gone:
            self._log.report(_rows_gone(target.name, keyed.gone, first_keys(database, "gone", target)))
        flag = deletion_writer(context, f"left-{context.number}")
        vanished: list[object] = [flag(rows).content() for rows in keyed.deletions(has_left=True)]
        replaced: list[object] = [self._write(rows).content() for rows in keyed.deletions(has_left=False)]
        output = None if keyed.is_plain else self._output(map(self._write, keyed.rows()))
        return Netted(output=output, vanished=vanished, replaced=replaced)

    def _start_afresh(self, keyed: KeyedNetting, is_shared: bool) -> None:
        context = self._context
        history = KeyHistory(context, with_repairs=bool(began_without_data(context.route)))
        if is_shared:
            raise LoadlightError(
                f"It is not known what {context.load_name} has added to {context.target_name}, whose sums "
                "other loads fill too. Delete the requests of these loads, and load everything again."
            )
        keys = select_keys(storage(), history.target, [each for own in history.own for each in own.requests])
        writes = {
            name: how
            for each in written_fields(context.flow, context.load_name)
            for name, how in each.items()
        }
        keyed.start_afresh(f"FROM ({keys}) WHERE {IS_THERE}", writes)
