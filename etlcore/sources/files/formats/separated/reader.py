"""CSV, other separated text, and SAP's list downloads."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from etlcore.columns import counting
from etlcore.sources.files.formats.fixed.reader import read_fixed_width
from etlcore.sources.files.formats.separated.cut_end import LastCell
from etlcore.sources.files.formats.separated.fast_path import CleanBlocks
from etlcore.sources.files.formats.separated.layout import Layout, find_layout, likely_columns
from etlcore.sources.files.formats.separated.slow_path import SlowPath
from etlcore.sources.files.formats.text.blocks import SAMPLE_LINES, Text
from etlcore.sources.files.formats.text.endings import check_line_end, unless_empty, warn_of_cut
from etlcore.sources.files.source_file import Rows, SourceFile


def delimited_columns(file: SourceFile) -> list[str]:
    return likely_columns(file, _text(file).start)


def read_delimited(file: SourceFile) -> Iterator[Rows]:
    if any(field.position for field in file.structure):
        yield from read_fixed_width(file)
        return
    text = _text(file)
    if layout := unless_empty(file, text, lambda: find_layout(file, text.start)):
        yield from _read_body(file, text, layout)


def _read_body(file: SourceFile, text: Text, layout: Layout) -> Iterator[Rows]:
    clean, odd = CleanBlocks(layout), SlowPath(file, layout)

    def batches() -> Iterator[Rows]:
        waiting: list[bytes] = []  # The lines of a record that goes on in the next block.
        line = layout.body_start + 1
        for _, count, block in text.blocks_from(layout.body_start):
            columns = None if waiting or odd.other_dialects.needs_look(block) else clean.parse(block, count)
            if columns:
                table = pa.table([*columns, counting(count, line), pa.nulls(count)], schema=file.schema)
                rows = Rows(table, others=partial(clean.others, block), last_line=line + count - 1)
            else:
                waiting += block.splitlines(keepends=True)
                rows, count = odd.parse(waiting, line, is_last=False, open_line=text.open_line)
                del waiting[:count]
            line += count
            yield rows
        if waiting:
            yield odd.parse(waiting, line, is_last=True, open_line=text.open_line)[0]
        odd.passed_over.report()

    def placed() -> Iterator[Rows]:
        last_line, has_points = layout.body_start, layout.delimiter == ","
        last: deque[Rows] = deque(maxlen=2)
        for rows in batches():
            last.append(rows)
            last_line = max(last_line, rows.last_line)
            yield replace(rows, has_points=has_points, body_line=layout.body_start + 1, last_line=last_line)
        cell = LastCell(file, layout, last, text)
        if sign := cell.unlike_the_rows():
            warn_of_cut(file, text, sign)
        check_line_end(file, text, lambda: bool(sign) or cell.is_whole())

    yield from placed()


def _text(file: SourceFile) -> Text:
    return Text(file, SAMPLE_LINES + (file.source.header_row or 0))
