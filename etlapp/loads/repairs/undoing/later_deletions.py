"""Which keys the later requests into a keyed target would have deleted, had the undone one never run."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest, MessageCount
from etlapp.loads.models.requests import REMOVE
from etlapp.loads.repairs.covering import selections_of
from etlapp.loads.repairs.effects import Replaying
from etlapp.loads.repairs.history import Standing, standing_of
from etlapp.loads.repairs.records import ExpiredError, records_of
from etlapp.loads.repairs.rewriting import Rewriter
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import as_deletions, deletion_writer, rows_writer
from etlapp.loads.steps.safeguards.dropped.snapshot_deletions import KEYS_STAY
from etlapp.loads.steps.safeguards.keys.key_history import KeyHistory, KeyReader
from etlapp.loads.steps.safeguards.keys.unwritten_keys import unwritten_keys
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import storage
from etlcore.errors import LoadlightError
from etlcore.fields import POSITION, RECORD, RECORDMODE
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.drift.dropped_keys import KEEPS_KEY
from etlcore.publishing.keys.written import Written
from etlcore.publishing.repairs.key_writes import KeyWrites
from etlcore.publishing.repairs.overlaps import overlap, passes
from etlcore.publishing.snapshot_deletions import deletion_rows, first_keys
from etlcore.publishing.write_sets import WriteSets, select_outputs
from etlcore.storage.duckdb_connection import Database, connect, quote_all, stream
from etlcore.stores.layout import REQUEST
from etlcore.stores.state import Output

ROWS_MAY_HAVE_LEFT = MessageKind("W", "REPAIR", 12)


def settle_later_deletions(
    context: RunContext,
    request: LoadRequest,
    replaying: Replaying,
    rewritten: dict[int, Standing],
    log: MessageLog,
) -> None:
    """Adds to `rewritten` the later requests whose deletions change."""
    later = [each for each in replaying.requests if each.pk > request.pk and each.load_id]
    told = MessageCount.objects.filter(
        request__gt=request.pk, message_id=KEYS_STAY.id, number=KEYS_STAY.number
    )
    sparing = set(told.values_list("request", flat=True))
    has_deleted = request.mode != "snapshot" and bool(request.snapshot_deletions or request.replaced_rows)
    if not any(has_deleted or each.mode == "snapshot" or each.pk in sparing for each in later):
        return
    with connect(storage()) as database:
        settling = _Settling(context, request, replaying, rewritten, database)
        is_alone = all(each.load_id == request.load_id for each in later)
        for each in later:
            if each.mode == "snapshot" and each.snapshot_deletions is not None:
                settling.snapshot(each)
                if is_alone and not each.notes.keeps_others:
                    return
            elif each.load_id == request.load_id and has_deleted and not each.is_repair:
                settling.own_request(each)
        for each in later:
            if each.pk in sparing and each.mode != "snapshot" and each.load_id != request.load_id:
                settling.warn_of_spared_rows(each, log)


class _Settling:
    def __init__(
        self,
        context: RunContext,
        request: LoadRequest,
        replaying: Replaying,
        rewritten: dict[int, Standing],
        database: Database,
    ) -> None:
        self._context, self._request, self._rewritten = context, request, rewritten
        self._requests, self._reader = {each.pk: each for each in replaying.requests}, KeyReader(context)
        self._target, self._database = self._reader.target, database
        self._rivals: dict[int | None, set[int]] = {}
        own = self._written(request, standing_of(request))
        assert own
        others = (self._written(each, self._standing(each)) for each in replaying.requests)
        self._writes = KeyWrites(database, storage(), self._target, own, list(filter(None, others)))

    def snapshot(self, snapshot: LoadRequest) -> None:
        """It deletes the keys that its load wrote last, from records inside its filter."""
        writes, own = self._writes, self._of_load(snapshot)
        removals = [number for number, each in self._requests.items() if each.mode == REMOVE]
        source = snapshot.plan.flow.structure(snapshot.source_name)
        selections = selections_of(snapshot, source)
        for number in writes.find_last([*own, *removals, *self._rivals_of(snapshot)], snapshot.pk):
            if number not in own or number == snapshot.pk:
                continue
            earlier = self._requests[number]
            how = overlap(source, selections_of(earlier, source), selections)
            if how == "inside" or not snapshot.notes.keeps_others:
                writes.mark_lost(number)
            elif how == "unknown":
                self._outputs(earlier)
                for rows in records_of(self._context, earlier, source):
                    writes.mark_lost(
                        number, rows.select([POSITION]).filter(passes(rows, source, *selections))
                    )
        self._change(snapshot, writes.find_missed(snapshot.pk), writes.find_needless(snapshot.pk))

    def own_request(self, later: LoadRequest) -> None:
        """It may have found nothing to remove, only because the undone one had removed it."""
        request, writes = self._request, self._writes
        is_init = later.mode == "delta" and not later.pointer_before and later.snapshot_deletions is not None
        may_drop = later.filtered and later.settings.dropped_keys != "keep"
        is_unknown = is_init or (may_drop and not later.has_files)
        is_unknown = is_unknown or (request.replaced_rows and writes.has_met_rows(later.pk))
        if not is_unknown and may_drop:
            with Trials.of(self._context, later) as trials:
                keys = unwritten_keys(later, later.plan.flow, trials)
                found = writes.find_dropped(
                    later.pk, (rows.filter(pc.invert(rows[KEEPS_KEY])) for rows in keys)
                )
            is_unknown = found and (later.mode, later.settings.dropped_keys) != ("delta", "remove")
            if not is_unknown:
                self._change(later, found, 0)
        if is_unknown:
            raise LoadlightError(
                f"{request} cannot be undone alone. It has removed rows whose records had moved or left "
                f"the filter, and request {later.pk} may have removed them too. Undo that request first."
            )

    def warn_of_spared_rows(self, later: LoadRequest, log: MessageLog) -> None:
        earlier = [number for number in self._of_load(later) if number < later.pk]
        if count := self._writes.find_returning(earlier):
            cause = (
                f"Rows of {later.load_name} would come back, though request {later.pk} may have left them "
                f"only because request {self._request.pk} had delivered their keys"
            )
            advice = f"Set it green, and then remove the rows that {later.source_name} no longer has."
            examples = first_keys(self._database, "returning_keys", self._target)
            log.report(Finding(ROWS_MAY_HAVE_LEFT, cause, count, "row", examples, advice=advice))

    def _change(self, later: LoadRequest, missed: int, needless: int) -> None:
        """By the tables `missed` and `needless`, of which the numbers of keys are given."""
        if not (missed or needless):
            return
        deletions = list(self._outputs(later)[1:])
        rest = Rewriter(self._context).kept(later, self._standing(later))
        if needless:
            deletions = list(self._without_needless(deletions))
        if missed:
            write = deletion_writer(RunContext.of(later, self._context.holder), f"missed-{later.pk}")
            keys = stream(self._database, "FROM missed ORDER BY ALL")
            deletions += as_deletions(
                later, [write(deletion_rows(each, self._target)).content() for each in keys], None
            )
        self._rewritten[later.pk] = replace(
            rest, outputs=[*(rest.outputs or [Output(later.pk, [], [])])[:1], *deletions]
        )
        self._writes.change(later.pk, bool(missed), bool(needless))

    def _without_needless(self, deletions: list[Output]) -> Iterator[Output]:
        target, write = self._target, rows_writer(self._context, "still-deleted")
        for output in deletions:
            sql = f"""SELECT {quote_all(target.names)}, {RECORDMODE}, {RECORD}, {POSITION}
                FROM ({select_outputs(storage(), target, [output], WriteSets(target), REQUEST)}) AS own
                ANTI JOIN needless AS other ON {self._writes.same_key}"""
            yield replace(output, files=list(map(write, filter(len, stream(self._database, sql)))))

    def _of_load(self, request: LoadRequest) -> list[int]:
        return [number for number, each in self._requests.items() if each.load_id == request.load_id]

    def _rivals_of(self, snapshot: LoadRequest) -> set[int]:
        if snapshot.load_id not in self._rivals:
            has_others = len({each.load_id for each in self._requests.values()} - {None}) > 1
            context = RunContext.of(snapshot, self._context.holder)
            found = KeyHistory(snapshot).rivals(context, since=-1) if has_others else []
            self._rivals[snapshot.load_id] = {each.request for each in found}
        return self._rivals[snapshot.load_id]

    def _standing(self, request: LoadRequest) -> Standing:
        return self._rewritten.get(request.pk) or standing_of(request)

    def _outputs(self, request: LoadRequest) -> list[Output]:
        if (outputs := self._standing(request).outputs) is None:
            raise ExpiredError(f"Housekeeping has removed the results of request {request.pk}.")
        return list(outputs)

    def _written(self, request: LoadRequest, standing: Standing) -> Written | None:
        if standing.outputs is None:
            return self._reader.written(request)
        rows, deletions = (
            [file for each in outputs for file in each.files]
            for outputs in (standing.outputs[:1], standing.outputs[1:])
        )
        return Written(request.pk, {name: name for name in self._target.key}, rows, deletions)
