"""The rows of a file's preview: its first and last records, and those that are left out or rejected."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import pyarrow as pa

from etlapp.loads.requests.journal import storable
from etlcore.casting import as_text
from etlcore.dryruns.source_check import shortened
from etlcore.fields import LINE
from etlcore.messages import Message
from etlcore.remedies import Setting
from etlcore.sources.files.proposing.proposal import Proposal
from etlcore.sources.files.source_file import LeftOut

SHOWN_REJECTS = 10
_EDGE = 3  # So many rows at either end may be declared no records.
_MOST_LINES = 10_000

Row = dict[str, Any]


def offers_of(message: Message) -> list[dict[str, Any]]:
    """Its remedies that change the source, each with the keys below the source's name."""
    settings = (each for each in message.remedies if isinstance(each, Setting) and each.path[0] == "sources")
    return [{"label": storable(each.label), "changes": [[each.path[2:], each.value]]} for each in settings]


def values_of(rows: pa.Table, names: Sequence[str]) -> list[list[str]]:
    columns = [as_text(rows[name]).to_pylist() for name in names]
    return [[storable(shortened(cell)) for cell in row] for row in zip(*columns, strict=True)]


def rows_of(proposal: Proposal, most: int) -> list[Row]:
    trial, seen = proposal.trial, proposal.seen
    rows = _records(proposal, most)
    if seen.body_line and rows:
        last_line = max(seen.last_line, rows[-1]["line"], *(each.line for each in trial.left_out))
        for row in rows[:_EDGE]:
            row["offers"] = [_as_header(row["line"])]
            if row["index"] < trial.count / 2 or trial.stop:
                row["offers"] += _skipping("skip_rows", row["line"] - seen.body_line + 1, "above")
        for row in rows[-_EDGE:]:
            if row["index"] >= max(trial.count / 2, trial.count - _EDGE) and not trial.stop:
                row["offers"] = _skipping("skip_footer", last_line - row["line"] + 1, "below")
    for before, row in pairwise(rows):
        row["gap"] = row["index"] - before["index"] - 1
    shown = {row["line"] for row in rows}
    rows += [_left_out(each, proposal) for each in trial.left_out if each.line not in shown]
    return sorted(rows, key=lambda row: row["line"]) if trial.left_out else rows


def _records(proposal: Proposal, most: int) -> list[Row]:
    trial, names = proposal.trial, proposal.trial.structure.names
    if trial.first is None or trial.last is None:
        return _untyped(proposal, most) if trial.stop else []
    errors = defaultdict(list)
    for message in trial.log.kept:
        if message.record and message.kind.type == "E":
            errors[message.record - 1].append(message)
    chosen = sorted({*range(min(most, trial.first.num_rows)), *sorted(errors)[:SHOWN_REJECTS]})
    ends = range(trial.count - trial.last.num_rows, trial.count)
    rows: dict[int, Row] = {}
    for indices, table in ((chosen, trial.first.take(pa.array(chosen, pa.int64()))), (ends, trial.last)):
        for index, line, values in zip(
            indices, table[LINE].to_pylist(), values_of(table, names), strict=True
        ):
            rows[index] = {
                "index": index,
                "line": line,
                "values": values,
                "faults": [each.field for each in errors.get(index, ())],
                "why": storable(" ".join(each.text for each in errors.get(index, ())[:3])),
            }
    return [rows[index] for index in sorted(rows)]


def _untyped(proposal: Proposal, most: int) -> list[Row]:
    """While a question ends the reading, the rows help to answer it."""
    first, columns = proposal.seen.rows[:most], proposal.seen.columns
    names = {(each.position or each.column or each.name).casefold(): each.name for each in columns}
    names |= {each.name.casefold(): each.name for each in columns}
    own = [
        names.get((each.position or each.column or each.name).casefold()) for each in proposal.trial.structure
    ]
    cells = [first[name] if name else pa.repeat("", first.num_rows) for name in own]
    table = pa.table(cells, names=proposal.trial.structure.names)
    pairs = zip(first[LINE].to_pylist(), values_of(table, table.column_names), strict=True)
    return [{"index": index, "line": line, "values": values} for index, (line, values) in enumerate(pairs)]


def _left_out(row: LeftOut, proposal: Proposal) -> Row:
    cells, width = [storable(shortened(cell)) for cell in row.cells], len(proposal.trial.structure.fields)
    shown: Row = {"line": row.line, "left_out": row.kind}
    if row.line < proposal.seen.body_line:
        shown["offers"] = [_as_header(row.line)]
    if row.kind.endswith("total") and len(cells) == width:
        return shown | {"values": cells}
    return shown | {"text": " · ".join(dict.fromkeys(filter(None, cells)))[:500]}


def _as_header(line: int) -> dict[str, Any]:
    changes = [[["header"], True], [["header_row"], min(line, _MOST_LINES)], [["skip_rows"], 0]]
    return {"label": "This is the header", "changes": changes}


def _skipping(key: str, lines: int, side: str) -> list[dict[str, Any]]:
    offer = {
        "label": "No record",
        "title": f"Skip this line and those {side} it",
        "changes": [[[key], lines]],
    }
    return [offer] if 0 < lines <= _MOST_LINES else []
