"""What a request says about a file's totals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from etlcore.casting import quoted
from etlcore.messages import EXAMPLES, Finding, Message, MessageError
from etlcore.remedies import Remedy, Setting, this_time
from etlcore.sources.files import causes
from etlcore.sources.files.source_file import SourceFile, counted
from etlcore.sources.files.totals.arithmetic.differences import works_out
from etlcore.sources.files.totals.arithmetic.sums import Block
from etlcore.sources.files.totals.verdict import Judge, Outcome, Verdict
from etlcore.sources.files.totals.words import is_code, is_document, is_wordy

_FILES_NAMED = 12  # The control totals of further files are only counted.
_LINES_NAMED = 10
IF_RECORDS = 'If every row is a record, set "totals: none".'
_IF_RESULTS = 'If rows add or subtract those above them, as in a P&L, set "totals: differences".'


def report(file: SourceFile, judge: Judge, verdict: Verdict, better: Sequence[Setting]) -> None:
    """Raises MessageError for a total that disagrees. The `better` remedies come before the verdict's own."""
    if verdict.outcome == Outcome.NO_TOTAL:
        return
    if verdict.leaves_out:
        for kind, blocks in (("total", verdict.totals), ("subtotal", verdict.subtotals)):
            for mark in (mark for block in blocks for mark in block.marks):
                file.leave_out(mark.line, kind, mark.cells[: len(file.structure.fields)])
        _report_left_out(file, judge, verdict)
    elif verdict.outcome == Outcome.DISAGREES:
        message = _disagreement(file, judge, verdict)
        raise MessageError(replace(message, remedies=(*better, *message.remedies)))
    else:
        doubt = _doubt(file, judge, verdict)
        file.log.report(replace(doubt, remedies=(*better, *doubt.remedies)))


def _report_left_out(file: SourceFile, judge: Judge, verdict: Verdict) -> None:
    if verdict.subtotals:
        lines = sorted(mark.line for block in verdict.subtotals for mark in block.marks)
        examples = tuple(f"line {line} of {file.name}" for line in lines[:EXAMPLES])
        file.log.report(Finding(causes.SUBTOTALS, "Left out as subtotals", len(lines), "row", examples))
    if not verdict.totals or verdict.records is None:
        return
    total, rows = verdict.totals[0], verdict.records.rows
    named = f"{file.name}: The control total on {_lines(verdict.totals)}"
    if verdict.outcome == Outcome.UNCHECKED:
        unreadable = counted(judge.scan.unreadable, "row")
        cause = f"{named} is left out, and cannot be checked while {unreadable} cannot be read"
        file.log.report(Finding(causes.CONTROL_TOTAL, cause, rows, advice=_differences(judge, verdict)))
        return
    figures = _figures(judge, total, judge.sums.equals(total, verdict.records))
    if sum(kind == causes.CONTROL_TOTAL for kind, _ in file.log.findings) < _FILES_NAMED:
        file.log.report(Finding(causes.CONTROL_TOTAL, f"{named} ({figures}) is left out, and agrees", rows))
    else:
        cause, example = "Further control totals are left out, and agree", f"{file.name} ({figures})"
        file.log.report(Finding(causes.CONTROL_TOTAL, cause, 1, "file", (example,)))


def _disagreement(file: SourceFile, judge: Judge, verdict: Verdict) -> Message:
    total = verdict.totals[0]
    text = f"{file.name}: The total on {_lines([total])} disagrees with the records."
    if unreadable := judge.scan.unreadable:
        text += f" {counted(unreadable, 'row')} cannot be read."
    skipping, records = _skipping(file, judge, total), verdict.records
    assert records is not None
    parts = [text, _differences(judge, verdict) if skipping and not unreadable else ""]
    parts.append("Rows may be missing, or have changed after they were added up: export the file again.")
    parts += (f'To load it unchecked, set "{each.path[-1]}: {each.value}".' for each in skipping)
    remedies = []
    difference = abs(total.amounts - records.amounts)[judge.sums.differs(total, records)].max(initial=0)
    if skipping and 0 < difference <= min(1, (records.rows + 1) / 200):
        tolerance = 0.05 if difference < 0.0501 else 1.0
        parts.append(
            f'If the rows were rounded after they were added up, set "total_tolerance: {tolerance:g}".'
        )
        remedies.append(tolerating(file, tolerance))
    if verdict.results:
        parts.append(_IF_RESULTS)
        remedies.append(_leaving_results(file, verdict.results))
    if not total.first.is_sparse:  # It may be a supplier's name.
        remedies.append(no_totals(file))
    text = " ".join(filter(None, (*parts, IF_RECORDS)))
    return Message(causes.WRONG_TOTAL, text, line=total.first.line, remedies=tuple(remedies))


def _differences(judge: Judge, verdict: Verdict) -> str:
    total, records, figures = verdict.totals[0], verdict.records, judge.scan.figures
    assert records is not None
    wrong = np.flatnonzero(judge.sums.differs(total, records))
    wrong = wrong if len(wrong) else np.flatnonzero(total.is_filled & ~judge.sums.equals(total, records))
    sentences = []
    for at in wrong[:EXAMPLES]:
        field, amounts = figures[at].field, (total.amounts[at], records.amounts[at])
        given, found = (_number(each, field.type.scale) for each in amounts)
        sentences.append(f"It has {given} for {field.name}, and they add up to {found}.")
    return " ".join(sentences)


def _doubt(file: SourceFile, judge: Judge, verdict: Verdict) -> Finding:
    blocks = verdict.totals or verdict.subtotals
    examples = tuple(
        f"line {mark.line} of {file.name}, {quoted(' | '.join(filter(None, mark.cells)))}"
        for mark in sorted((block.first for block in blocks), key=lambda mark: mark.line)[:EXAMPLES]
    )
    cause, way, remedies = _question(file, judge, verdict)
    if results := verdict.results:  # A single one is likelier a record below its total.
        way = f"{way} {_IF_RESULTS}".strip()
        remedies.insert(0 if results[1:] else len(remedies), _leaving_results(file, results))
    advice = f"Setting the request green loads them as records. {way} {IF_RECORDS}"
    count = sum(len(block.marks) for block in blocks)
    offers: list[Remedy] = [*remedies, no_totals(file)]
    if verdict.outcome == Outcome.LIKE_A_RECORD and _is_likelier_a_record(judge, blocks[0]):
        offers.insert(0, this_time("It is a record: load it, this time only"))
    return Finding(causes.DOUBTFUL_TOTAL, cause, count, "row", examples, None, advice, tuple(offers))


def _is_likelier_a_record(judge: Judge, block: Block) -> bool:
    """It has a document of its own, or only a round figure speaks against it."""
    mark = block.first
    is_round = not block.amounts[0] % 10 and not mark.label and not judge.scan.stands_apart(mark)
    return is_round or any(map(is_document, mark.own))


def _question(file: SourceFile, judge: Judge, verdict: Verdict) -> tuple[str, str, list[Setting]]:
    """The cause of a hold, and the way to leave the rows out, in words and as remedies."""
    match verdict.outcome:
        case Outcome.LIKE_A_RECORD:
            cause = "A first or last row is the sum of all others, but looks like a record"
            return cause, *_naming(file, judge, verdict.totals[0])
        case Outcome.LIKE_A_TOTAL:
            cause = "A first or last row looks like a total, but is not the sum of the others"
            skipping = _skipping(file, judge, verdict.totals[0])
            differences = "" if judge.scan.unreadable else _differences(judge, verdict)
            return cause, f'{differences} To leave it out, set "{skipping[0].path[-1]}".'.strip(), skipping
        case Outcome.DIFFERENCES:
            return "Rows look like results that are worked out from those above", "", []
        case Outcome.NOT_WORKED_OUT:
            cause = 'The source has "totals: differences", but the last row is not the result of those above'
            way = (
                "Rows may be missing: export the file again. "
                'If the rows were rounded after the results were worked out, set "total_tolerance".'
            )
            return cause, way, _accepting_rounding(file, judge)
        case Outcome.EITHER_RESULT:
            cause = "The figures do not tell which of these rows are results, and which are records"
            names = [min(each.first.own or each.first.cells, key=is_code) for each in verdict.subtotals]
            remedies = [
                file.setting(f"{quoted(name)} is a result", "total_labels", [*file.source.total_labels, name])
                for name in names[:EXAMPLES]
            ]
            return cause, 'List the label of a result in "total_labels".', remedies
        case Outcome.ABOVE_SUMMARY:
            lines = judge.scan.last_line - verdict.subtotals[-1].marks[-1].line
            remedy = file.setting(f"Skip the {counted(lines, 'line')} below the last", "skip_footer", lines)
            way = f'If the rows below the last are no records either, set "skip_footer: {lines}".'
            return "Rows look like totals, and those below them like a summary", way, [remedy]
        case Outcome.SUMMARY | Outcome.INCOMPLETE if _are_last(judge, verdict.subtotals):
            lines = judge.scan.last_line - verdict.subtotals[0].first.line + 1
            remedy = file.setting(f"Skip the last {counted(lines, 'line')}", "skip_footer", lines)
            way = f'If they are no records, set "skip_footer: {lines}".'
            return "The last rows look like a summary of the others", way, [remedy]
        case Outcome.INCOMPLETE:
            cause = "The file has subtotals, and rows like them that are not the sums of their groups"
            way = 'If rounded, set "total_tolerance". To leave them out unchecked, set "skip_labels".'
            return cause, way, []
    if labels := _carrying_labels(judge, verdict.subtotals):
        listed = [*file.source.total_labels, *labels]
        remedy = file.setting(f"Leave out {' and '.join(map(quoted, labels))}", "total_labels", listed)
        way = 'If they do, list their labels in "total_labels".'
        return "Rows look as if they carry the sum so far to a next page", way, [remedy]
    remedy = file.setting("They are subtotals: leave them out", "totals", "subtotals")
    way = 'If they are subtotals, set "totals: subtotals" to leave them out.'
    return "Rows look like subtotals, and no grand total confirms that", way, [remedy]


def _naming(file: SourceFile, judge: Judge, total: Block) -> tuple[str, list[Setting]]:
    """How to tell the source that a row is its total."""
    mark, first = total.first, Block((judge.scan.marks[0],))
    labels = [mark.label] if mark.label else sorted(mark.own, key=lambda cell: not is_wordy(cell))
    if not labels or is_code(labels[0]):
        skipping = _skipping(file, judge, total)
        return f'If it is a total, set "{skipping[0].path[-1]}: {skipping[0].value}".', skipping
    label, listed = quoted(labels[0]), [*file.source.total_labels, labels[0]]
    way = 'If it is a total, list its label in "total_labels".'
    if not (opening := judge.likeness.opens_with(first, total)):
        return way, [file.setting(f"{label} labels a total", "total_labels", listed)]
    both = f"Leave out {label}, and {quoted(opening)} on line {first.first.line} as brought forward"
    remedies = [file.setting(both, "total_labels", list(dict.fromkeys([*listed, opening])))]
    if opening.lower() != labels[0].lower():
        only = f"Leave out {label}, and load {quoted(opening)} as a record"
        remedies.append(file.setting(only, "total_labels", listed))
    return f"{way} List {quoted(opening)} too if it repeats what earlier files have brought.", remedies


def _carrying_labels(judge: Judge, subtotals: Sequence[Block]) -> list[str]:
    """Where such rows look just like records, only their labels will tell a single one in a later file."""
    marks, amounts = [each.first for each in subtotals], {each.amounts[0] for each in subtotals}
    if any(mark.is_sparse or mark.label for mark in marks) or not judge.likeness.is_carried(subtotals[0]):
        return []
    others = ({cell for cell in mark.cells if is_wordy(cell)} for mark in marks)
    labels = sorted(set().union(*others))
    is_same_twice = len(amounts) < len(marks)
    return labels if len(labels) == 1 or (len(labels) == 2 and is_same_twice) else []


def _are_last(judge: Judge, blocks: Sequence[Block]) -> bool:
    return blocks[0].first.index + sum(len(each.marks) for each in blocks) == judge.scan.count


def _skipping(file: SourceFile, judge: Judge, total: Block) -> list[Setting]:
    """Empty for a row among the records."""
    scan = judge.scan
    is_last = total.marks[-1].index == scan.count - 1
    if not is_last and total.first.index:
        return []
    key = "skip_footer" if is_last else "skip_rows"
    first, last = (total.first.line, scan.last_line) if is_last else (scan.body_line, total.marks[-1].line)
    lines = max(last - first + 1, 1)
    return [
        file.setting(
            f"Skip the {'last' if is_last else 'first'} {counted(lines, 'line')} unchecked", key, lines
        )
    ]


def _accepting_rounding(file: SourceFile, judge: Judge) -> list[Setting]:
    if works_out(judge.scan, file.source.total_tolerance):  # But only with a posting as a result.
        return []
    return [tolerating(file, each) for each in (0.05, 1.0) if works_out(judge.scan, each)][:1]


def tolerating(file: SourceFile, tolerance: float) -> Setting:
    return file.setting(f"Accept rounding differences up to {tolerance:.2f}", "total_tolerance", tolerance)


def _leaving_results(file: SourceFile, results: Sequence[Block]) -> Setting:
    label = f"Leave out what is worked out from the rows above: {_lines(results)}"
    return file.setting(label + " and more" * (len(results) > _LINES_NAMED), "totals", "differences")


def no_totals(file: SourceFile) -> Setting:
    return file.setting(
        "Every row is a record, in later files too, even one that says Total", "totals", "none"
    )


def _figures(judge: Judge, total: Block, chosen: np.ndarray) -> str:
    figures = [judge.scan.figures[at] for at in np.flatnonzero(chosen)]
    figures = [each for each in figures if each.is_declared] or figures

    def parts() -> Iterator[str]:
        for figure in sorted(figures, key=lambda each: each.column)[:EXAMPLES]:
            at, scale = judge.scan.figures.index(figure), figure.field.type.scale
            marks = (mark for mark in total.marks if np.isfinite(mark.values[at]))
            amounts = (" ".join([_number(mark.values[at], scale), *mark.measures[:1]]) for mark in marks)
            yield f"{figure.field.name} {' and '.join(amounts)}"

    return ", ".join(parts())


def _number(value: float, scale: int) -> str:
    """With its cents, but no further zeros."""
    text = f"{round(value, 6) + 0.0:,.6f}" if abs(value) < 1e9 else f"{value:,.2f}"
    whole, _, decimals = text.partition(".")
    return f"{whole}.{decimals.rstrip('0').ljust(min(scale, 2), '0')}".rstrip(".")


def _lines(blocks: Sequence[Block]) -> str:
    lines = sorted(mark.line for block in blocks for mark in block.marks)
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:_LINES_NAMED]))}"
