"""The background task that looks at a file or a table, and proposes a source's fields."""

from collections.abc import Mapping
from typing import Any

from etlapp.loads.dryruns.source_check.proposal_rows import offers_of, rows_of, values_of
from etlapp.loads.dryruns.source_check.running import SHOWN_OF_A_KIND
from etlapp.loads.dryruns.source_check.starting import ProposeSource
from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.requests.journal import storable
from etlapp.modeling.allowed_paths import check_for
from etlapp.modeling.catalog import active_flow
from etlapp.modeling.connections import database_of
from etlapp.modeling.objects.file_flows import Answers
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.fields import FieldType, Structure
from etlcore.messages import Message, MessageError, MessageLog
from etlcore.sources.files import causes
from etlcore.sources.files.proposing.keys import fault_of_key
from etlcore.sources.files.proposing.marks import Marks, marks_of
from etlcore.sources.files.proposing.proposal import Proposal, check_count, propose_file
from etlcore.sources.files.records import matching_files
from etlcore.sources.files.source_file import SourceFile
from etlcore.sources.files.spec import FileSource, file_source
from etlcore.sources.sql.preview import preview
from etlcore.sources.sql.spec import SqlSource

SHOWN_ROWS = 20
MOST_QUESTIONS = 8
MARKED_LINES, MARKED_WIDTH = 14, 2000


def propose_source(run: RunningTask, arguments: ProposeSource) -> dict[str, Any]:
    if files := file_source(Flow(sources={"": arguments.source}), ""):
        return _of_file(run, files, arguments.answers)
    return _of_table(SqlSource.model_validate(arguments.source))


def _of_file(run: RunningTask, source: FileSource, answers: Answers) -> dict[str, Any]:
    if not (paths := matching_files(source)):
        raise LoadlightError(f"No file matches {source.path}. Put one there, or change the path.")
    check_for("sources", source)(paths[0])
    key = answers.key if answers.next_file == "updates" else ()
    try:
        proposal = propose_file(
            source, paths[0], answers.edits, answers.boundaries, active_flow(), key, run.report
        )
    except MessageError as error:
        try:
            file = SourceFile(paths[0], source, Structure("", ()), MessageLog())
            marks = marks_of(file, answers.boundaries)
        except MessageError:
            marks = None
        return {"questions": [_question(error.message, stops=True)], "marks": _shown_marks(marks)}
    trial, records = proposal.trial, proposal.records
    key = trial.structure.key
    return {
        "proposed": _contents(proposal.proposed),
        "source": proposal.source.content() | {"fields": {}},
        "fields": [
            {"name": each.name, "spec": spec.content(), "is_number": each.type.is_number}
            for each, spec in zip(trial.structure, proposal.source.fields.values(), strict=True)
        ],
        "suggested_key": proposal.suggested_key,
        "key": key,
        "key_fault": "" if records is None else storable(fault_of_key(key, records)),
        "rows": rows_of(proposal, SHOWN_ROWS),
        "has_header_line": bool(source.header and proposal.seen.body_line),
        "count": trial.count,
        "examined": proposal.seen.rows.num_rows,
        "is_whole": proposal.seen.is_whole,
        "rejected": len(trial.log.rejections),
        "marks": _shown_marks(proposal.seen.marks),
        **_told(proposal),
    }


def _told(proposal: Proposal) -> dict[str, Any]:
    """Whatever would hold or end a request is a question, with the settings that it offers as the answers."""
    trial = proposal.trial
    questions = [_question(trial.stop, stops=True)] if trial.stop else []
    notes: list[dict[str, Any]] = []
    for message in trial.log.kept:
        if message.record is None or offers_of(message):
            told = _question(message)
            if message.kind.type == "I":
                notes.append(told | {"is_total": message.kind == causes.CONTROL_TOTAL})
            elif not any(_is_asked(told, each) for each in questions):
                questions.append(told)
    return {"questions": questions[:MOST_QUESTIONS], "notes": notes[:SHOWN_OF_A_KIND]}


def _is_asked(new: dict[str, Any], asked: dict[str, Any]) -> bool:
    changes = [[offer["changes"] for offer in each["offers"]] for each in (new, asked)]
    return changes[0] == changes[1] and (bool(changes[0]) or new["kind"] == asked["kind"])


def _question(message: Message, stops: bool = False) -> dict[str, Any]:
    return {
        "type": message.kind.type,
        "kind": f"{message.kind.id} {message.kind.number:03}",
        "text": storable(message.text),
        "stops": stops,
        "offers": offers_of(message),
    }


def _shown_marks(marks: Marks | None) -> dict[str, Any] | None:
    if marks is None:
        return None
    lines = [storable(line[:MARKED_WIDTH]) for line in marks.lines if line.strip()][:MARKED_LINES]
    return {"lines": lines, "boundaries": marks.boundaries}


def _contents(fields: Mapping[str, FieldSpec]) -> list[tuple[str, Any]]:
    """A list, as the database does not keep the order of an object's keys."""
    return [(name, spec.content()) for name, spec in fields.items()]


def _of_table(source: SqlSource) -> dict[str, Any]:
    flow = active_flow()
    if source.connection not in flow.connections:
        raise LoadlightError(f'The connection "{source.connection}" has been deleted.')
    database = database_of(flow, source)
    assert database
    seen = preview(database, source.table)
    check_count(len(seen.fields))
    return {
        "proposed": _contents(seen.fields),
        "fields": [
            {"name": name, "is_number": FieldType.parse(str(spec.type)).is_number}
            for name, spec in seen.fields.items()
        ],
        # Only a primary key is proposed, as the first rows of a table say little about the rest.
        "key": seen.key,
        "rows": [{"values": values} for values in values_of(seen.rows[:SHOWN_ROWS], list(seen.fields))],
    }
