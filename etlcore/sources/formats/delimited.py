"""CSV, other separated text, and SAP's list downloads."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from etlcore.columns import counting
from etlcore.sources.formats import text
from etlcore.sources.formats.clean_blocks import CleanBlocks
from etlcore.sources.formats.fixed_width import read_fixed_width
from etlcore.sources.formats.layout import SAMPLE_LINES, find_layout, likely_columns
from etlcore.sources.formats.odd_blocks import OddBlocks
from etlcore.sources.formats.totals import marking_totals
from etlcore.sources.source_file import Rows, SourceFile


def delimited_columns(file: SourceFile) -> list[str]:
    return likely_columns(file, _first_lines(text.read_blocks(file)))


def read_delimited(file: SourceFile) -> Iterator[Rows]:
    if any(field.position for field in file.structure):
        yield from read_fixed_width(file)
        return
    blocks = text.read_blocks(file)
    start = _first_lines(blocks)
    layout = find_layout(file, start)
    clean, odd = CleanBlocks(layout), OddBlocks(file, layout)

    def batches() -> Iterator[Rows]:
        body = start[layout.body_start :]
        waiting: list[bytes] = []  # The lines of a record that goes on in the next block.
        line = layout.body_start + 1
        for part in ([(line, len(body), b"".join(body))] if body else [], blocks):
            for _, count, block in part:
                if not waiting and (columns := clean.parse(block, count)):
                    table = pa.table([*columns, counting(count, line), pa.nulls(count)], schema=file.schema)
                    rows = Rows(table, others=partial(clean.others, block), last_line=line + count - 1)
                else:
                    waiting += block.splitlines(keepends=True)
                    rows, count = odd.parse(waiting, line, is_last=False)
                    del waiting[:count]
                line += count
                yield rows
        if waiting:
            yield odd.parse(waiting, line, is_last=True)[0]
        odd.report()

    def placed() -> Iterator[Rows]:
        last_line, has_points = layout.body_start, layout.delimiter == ","
        for rows in batches():
            last_line = max(last_line, rows.last_line)
            yield replace(rows, has_points=has_points, body_line=layout.body_start + 1, last_line=last_line)

    yield from marking_totals(placed(), file)


def _first_lines(blocks: Iterator[tuple[int, int, bytes]]) -> list[bytes]:
    lines: list[bytes] = []
    size = 0
    for _, _, block in blocks:
        lines += block.splitlines(keepends=True)
        size += len(block)
        if len(lines) >= SAMPLE_LINES or size > text.MAX_ROW_BYTES:
            break
    return lines
