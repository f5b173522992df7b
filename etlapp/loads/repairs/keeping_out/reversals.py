"""A source's own before and reverse images, where the rows that they reverse were undone or removed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import F

from etlapp.loads.booked.bookings import adds_reversals
from etlapp.loads.models import Light, LoadRequest, Rewrite, State
from etlapp.loads.models.notes import Notes
from etlapp.loads.models.requests import REMOVE, UNDO
from etlapp.loads.repairs.history import Standing, removed_files, standing_of
from etlapp.loads.repairs.records import ExpiredError
from etlapp.loads.repairs.rewriting import Rewriter
from etlapp.loads.steps.context import Run, RunContext
from etlapp.loads.steps.outputs import in_target, rows_writer
from etlapp.loads.steps.safeguards.row_choices import RowChoice
from etlapp.loads.warehouse import present, storage
from etlcore.fields import POSITION, RECORD, RECORDMODE
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing.repairs.reversals import (
    IN_DOUBT,
    LEFT_OUT,
    REPLACED_UNKNOWN,
    TAKEN_BACK,
    Past,
    Reversals,
)
from etlcore.publishing.write_sets import WriteSets
from etlcore.remedies import Action
from etlcore.storage.duckdb_connection import Database, connect, quote_all, stream
from etlcore.stores.activation.fold import replaced
from etlcore.stores.layout import PART, REQUEST
from etlcore.stores.selects import ORDINAL, select_parts
from etlcore.stores.state import Output
from etlcore.stores.widths import widest_of
from etlcore.transform.reversals import appends
from etlcore.transform.writes import written_fields

REVERSALS_LEFT_OUT = MessageKind("I", "REPAIR", 13)
REVERSALS_IN_DOUBT = MessageKind("W", "REPAIR", 14)
ROWS_TAKEN_BACK = MessageKind("W", "REPAIR", 15)

_CHOICE = RowChoice("reversed")


def needless_reversals(context: RunContext, output: Output, log: MessageLog) -> Iterator[pa.Table]:
    """The PART and ROW of each."""
    if not adds_reversals(context):
        return
    if any({"X", "R"}.intersection(file.modes) for file in output.files):
        context.progress.add_notes(Notes(has_reversals=True))
    if not in_target(context).filter(mode__in=(UNDO, REMOVE)).exists():
        return
    rewrites = Rewrite.objects.filter(
        request__target=context.target_id, made_by__state__in=Light.GREEN.states
    )
    of_undone = rewrites.filter(request__state=State.UNDONE, made_by__undoes=F("request"))
    undone = [Output.parse(each) for own in of_undone.values_list("removed", flat=True) for each in own]
    with connect(storage()) as database:
        reversals = _reversals(context, context, database, undone)
        if not (reversals.meets([output]) and (undone or reversals.has_reversals)):
            return
        reversals.judge(_past(context, database, context.number, {}))
        yield from reversals.places(*_report(context, reversals, log))


def without_later_reversals(
    context: RunContext, request: LoadRequest, rewritten: Mapping[int, Standing], log: MessageLog
) -> dict[int, Standing]:
    """For an undo. The undone request keeps its rows as removed ones, for the reversals that are to come."""
    if not adds_reversals(request):
        return {}
    rewriter, own = Rewriter(context), standing_of(request)
    own_rows = _from_store(context, request) if own.outputs is None else own.outputs[:1]
    found = {request.pk: Standing([], context.number, own_rows)}
    adding = filter(adds_reversals, in_target(context).filter(pk__gt=request.pk, load__isnull=False))
    later = {each: rewritten.get(each.pk) or standing_of(each) for each in adding}
    if unknown := [str(each) for each in later if later[each].outputs is None and each.notes.has_reversals]:
        cause = "Later requests may have reversed some of its rows already, and their results have expired"
        advice = "Setting the undo green takes all its rows out all the same."
        log.report(
            Finding(
                REVERSALS_IN_DOUBT, cause, len(unknown), "request", tuple(unknown[:EXAMPLES]), advice=advice
            )
        )
    outputs = [output for each in later.values() for output in (each.outputs or ())[:1]]
    with connect(storage()) as database:
        reversals = _reversals(context, request, database, own_rows)
        if not (reversals.meets(outputs, with_removals=False) and reversals.has_reversals):
            return found
        reversals.judge(_past(context, database, request.pk, rewritten))
        places = list(reversals.places(*_report(context, reversals, log)))
    first_part = 0
    for each, standing in later.items():
        if not standing.outputs:
            continue
        its = [rows.filter(pc.equal(rows[REQUEST], each.pk)) for rows in places]
        if its := [replaced(rows, PART, pc.subtract(rows[PART], first_part)) for rows in its if rows]:
            rest = rewriter.kept(each, standing, its)
            found[each.pk] = replace(rest, outputs=[*(rest.outputs or ()), *standing.outputs[1:]])
        first_part += len(standing.outputs[0].files)
    return found


def _from_store(context: RunContext, request: LoadRequest) -> list[Output]:
    """An append store still has an expired request's rows, and a cube their totals."""
    if context.flow.target(context.target_name).is_keyed:
        raise ExpiredError("Housekeeping has removed its results.")
    store, write = present()[context.target_name], rows_writer(context, f"undone-{request.pk}")
    parts = [part for part in store.state.parts if request.pk in part.requests]
    with connect(storage()) as database:
        sql = f"""SELECT {quote_all(store.structure.names)}, {RECORDMODE}, NULL::BIGINT AS {RECORD},
                {ORDINAL} AS {POSITION}
            FROM ({select_parts(database, storage(), parts, store.structure)})
            WHERE {REQUEST} = {request.pk}"""
        files = list(map(write, stream(database, sql, widest_of(storage(), parts))))
    return [Output(request.pk, files, [{}])]


def _reversals(context: RunContext, run: Run, database: Database, undone: Sequence[Output]) -> Reversals:
    target = context.flow.structure(context.target_name)
    summed = WriteSets(target, written_fields(run.flow, run.load_name)).fields("sum")
    is_appended = appends(context.flow, context.target_name)
    return Reversals(
        database, storage(), target, None if is_appended else summed, removed_files(context), undone
    )


def _past(context: RunContext, database: Database, before: int, rewritten: Mapping[int, Standing]) -> Past:
    earlier = in_target(context).filter(pk__lt=before).exclude(mode__in=(UNDO, REMOVE))
    standings = {each.pk: rewritten.get(each.pk) or standing_of(each) for each in earlier}
    name = context.target_name
    return Past(
        [replace(each.outputs[0], request=each.as_of) for each in standings.values() if each.outputs],
        [output for each in standings.values() for output in each.removed],
        [number for number, each in standings.items() if each.outputs is None],
        present()[name].select(database) if name in context.flow.stores else None,
    )


def _report(context: RunContext, reversals: Reversals, log: MessageLog) -> list[str]:
    """Gives the verdicts whose rows are left out."""

    def report(
        kind: MessageKind, verdicts: list[str], cause: str, advice: str = "", *remedies: Action
    ) -> None:
        count, examples = reversals.examples(*verdicts) if verdicts else (0, ())
        if count:
            log.report(Finding(kind, cause, count, "row", examples, None, advice, remedies))

    leaving = [LEFT_OUT, IN_DOUBT] if _CHOICE.removes(context) else [LEFT_OUT]
    report(REVERSALS_LEFT_OUT, leaving, "Reversals are left out, as their rows were undone or removed")
    report(
        REVERSALS_IN_DOUBT,
        [] if IN_DOUBT in leaving else [IN_DOUBT],
        "It is not known whether these reversals belong to undone or removed rows, or to rows that stay",
        f"Setting the request green takes their amounts out of {context.target_name}.",
        _CHOICE.removing("Their rows are gone already: leave these reversals out"),
    )
    report(
        REVERSALS_IN_DOUBT,
        [REPLACED_UNKNOWN],
        "These reversals belong to undone rows, which had replaced earlier ones that count again",
        "Their amounts would be wrong. Set the request red, and "
        + ("undo the later requests first." if context.mode == UNDO else "load the undone data again first."),
    )
    if context.mode != UNDO:
        report(
            ROWS_TAKEN_BACK,
            [TAKEN_BACK],
            "These rows were undone, and the source has reversed them since",
            "Set the request green if they are new records with the same values. Otherwise set it red, and "
            "load the data without them.",
        )
    return leaving
