"""Keeps a store's files few and mostly visible, so that its age does not slow it down."""

from collections.abc import Sequence
from itertools import groupby

from etlcore.fields import RECORDMODE
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import PartWriter, gathered, scan_parts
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
    return part.visible < SMALL_PART_ROWS


def _is_mostly_hidden(part: Part) -> bool:
    return part.hidden > max(part.visible, SMALL_PART_ROWS // 2)


def _rewritten(writer: PartWriter, parts: Sequence[Part], mode: str | None) -> list[Part]:
    extras = ([RECORDMODE] if mode is None else []) + ([REQUEST] if parts[0].requests else [])
    tables = gathered(scan_parts(writer.storage, parts, writer.structure.fields, extras))
    return [writer.write(rows, mode) for rows in tables]
