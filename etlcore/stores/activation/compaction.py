"""Keeps a store's files few and mostly visible, so that its age does not slow it down."""

from collections.abc import Sequence
from itertools import groupby

from etlcore.fields import RECORDMODE
from etlcore.storage import batches
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import PartWriter, scan_parts
from etlcore.stores.state import Part

SMALL_PART_ROWS = 8192
SMALL_PARTS_TO_MERGE = 8


def compacted(writer: PartWriter, parts: Sequence[Part], mode: str | None) -> list[Part]:
    """The same visible rows in the same order. `mode` is theirs, or None if each has its own."""
    result: list[Part] = []
    visible = (part for part in parts if part.visible)
    for is_poor, neighbours in groupby(visible, lambda part: _is_small(part) or _is_mostly_hidden(part)):
        run = list(neighbours)
        worth_it = is_poor and (len(run) >= SMALL_PARTS_TO_MERGE or any(map(_is_mostly_hidden, run)))
        result += _rewritten(writer, run, mode) if worth_it else run
    return result


def _is_small(part: Part) -> bool:
    return part.visible < _small_rows(part)


def _is_mostly_hidden(part: Part) -> bool:
    return part.hidden > max(part.visible, _small_rows(part) // 2)


def _small_rows(part: Part) -> int:
    """Fewer for wide rows, or parts that fill a batch would be merged again and again."""
    mean_row = max(part.unpacked, part.size) // part.rows
    return min(SMALL_PART_ROWS, batches.rows_per_batch(SMALL_PARTS_TO_MERGE * mean_row))


def _rewritten(writer: PartWriter, parts: Sequence[Part], mode: str | None) -> list[Part]:
    extras = ([RECORDMODE] if mode is None else []) + ([REQUEST] if parts[0].requests else [])
    tables = batches.gathered(scan_parts(writer.storage, parts, writer.structure.fields, extras))
    return [writer.write(rows, mode) for rows in tables]
