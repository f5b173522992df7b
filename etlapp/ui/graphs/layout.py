"""Lays out a directed graph in columns from left to right, for templates/ui/graph.html."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from statistics import fmean

NODE_WIDTH = 200
NODE_HEIGHT = 68
COLUMN_GAP = 76
ROW_GAP = 16
MARGIN = 8
ORDERING_ROUNDS = 4

# A node's key, or an edge's number and a column: there the edge keeps a lane free as it passes through.
Slot = Hashable
Neighbours = Mapping[Slot, list[Slot]]


@dataclass(frozen=True)
class Node:
    key: str
    title: str
    subtitle: str = ""
    url: str = ""
    icon: str = ""
    tone: str = ""  # With `status`, the light and the word on its third line.
    status: str = ""
    is_outdated: bool = False


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    label: str = ""
    tone: str = "neutral"
    is_dashed: bool = False


@dataclass(frozen=True)
class Box:
    node: Node
    x: int
    y: int
    width: int = NODE_WIDTH
    height: int = NODE_HEIGHT


@dataclass(frozen=True)
class Arrow:
    edge: Edge
    line: str  # This and `head` are SVG path data.
    head: str
    label_x: int
    label_y: int


@dataclass(frozen=True)
class Drawing:
    boxes: list[Box]
    arrows: list[Arrow]
    width: int
    height: int


def lay_out(nodes: Sequence[Node], edges: Iterable[Edge]) -> Drawing:
    """Edges to unknown nodes and to their own start are left out. One edge of each cycle points left."""
    keys = dict.fromkeys(node.key for node in nodes)
    drawn = [edge for edge in edges if edge.source in keys and edge.target in keys]
    drawn = [edge for edge in drawn if edge.source != edge.target]
    column = _columns(list(keys), drawn)
    routes = [_route(number, edge, column) for number, edge in enumerate(drawn)]
    middle: dict[Slot, int] = {}
    height = 0
    for part in _connected_parts(column, routes):
        placed = _middles(part, column, [route for route in routes if route[0] in part])
        top = min(y - _height(slot) / 2 for slot, y in placed.items())
        middle |= {slot: round(y - top + height + MARGIN) for slot, y in placed.items()}
        height = max(middle[slot] + _height(slot) // 2 for slot in part) - MARGIN + ROW_GAP
    return Drawing(
        [Box(node, _left(column[node.key]), middle[node.key] - NODE_HEIGHT // 2) for node in nodes],
        [_arrow(edge, route, column, middle) for edge, route in zip(drawn, routes, strict=True)],
        width=_left(max(column.values(), default=0)) + NODE_WIDTH + MARGIN,
        height=height - ROW_GAP + 2 * MARGIN,
    )


def _columns(keys: list[str], edges: list[Edge]) -> dict[Slot, int]:
    before: dict[str, list[str]] = {key: [] for key in keys}
    for source, target in dict.fromkeys((edge.source, edge.target) for edge in edges):
        before[target].append(source)
    order = _order_breaking_cycles(
        before, {(edge.source, edge.target) for edge in edges if not edge.is_dashed}
    )
    column: dict[Slot, int] = dict.fromkeys(keys, 0)
    neighbours = defaultdict(list)
    for edge in edges:
        neighbours[edge.source].append(edge.target)
        neighbours[edge.target].append(edge.source)
    rank = {key: position for position, key in enumerate(order)}
    for key in order:
        earlier = (column[other] for other in neighbours[key] if rank[other] < rank[key])
        column[key] = max(earlier, default=-1) + 1
    # What has no predecessor moves up to its successors, which shortens its edges.
    for key in order:
        if column[key] == 0 and neighbours[key]:
            column[key] = min(column[other] for other in neighbours[key]) - 1
    return column


def _order_breaking_cycles(before: dict[str, list[str]], solid: set[tuple[str, str]]) -> list[str]:
    """A dashed edge gives way first."""
    while True:
        try:
            return list(TopologicalSorter(before).static_order())
        except CycleError as error:
            cycle = list(pairwise(error.args[1]))
            source, target = next((each for each in cycle if each not in solid), cycle[-1])
            before[target].remove(source)


def _route(number: int, edge: Edge, column: dict[Slot, int]) -> list[Slot]:
    """Its slots from left to right. Adds the lanes among them to `column`."""
    left, right = sorted((edge.source, edge.target), key=column.__getitem__)
    lanes: dict[Slot, int] = {(number, at): at for at in range(column[left] + 1, column[right])}
    column |= lanes
    return [left, *lanes, right]


def _connected_parts(slots: Iterable[Slot], routes: list[list[Slot]]) -> list[dict[Slot, None]]:
    """Each is drawn as a band of its own. Dicts serve as sets that keep the caller's order."""
    part_of = {slot: [slot] for slot in slots}
    for route in routes:
        for one, other in pairwise(route):
            small, large = sorted((part_of[one], part_of[other]), key=len)
            if small is not large:
                large += small
                part_of |= dict.fromkeys(small, large)
    parts: dict[int, dict[Slot, None]] = defaultdict(dict)
    for slot, part in part_of.items():
        parts[id(part)][slot] = None
    return list(parts.values())


def _middles(part: Iterable[Slot], column: Mapping[Slot, int], routes: list[list[Slot]]) -> dict[Slot, float]:
    """Sweeps to and fro, moving each slot towards its neighbours, which undoes most crossings."""
    left, right, by_column = defaultdict(list), defaultdict(list), defaultdict(list)
    for route in routes:
        for one, other in pairwise(route):
            right[one].append(other)
            left[other].append(one)
    for slot in part:
        by_column[column[slot]].append(slot)
    columns = [by_column[at] for at in sorted(by_column)]
    middle: dict[Slot, float] = {}
    for slots in columns:
        middle |= _spread(dict.fromkeys(slots, 0))
    for _ in range(ORDERING_ROUNDS):
        _sweep(columns[::-1], right, middle)
        _sweep(columns, left, middle)
    return middle


def _sweep(columns: list[list[Slot]], neighbours: Neighbours, middle: dict[Slot, float]) -> None:
    for slots in columns:
        slots.sort(key=middle.__getitem__)
        middle |= _spread({slot: fmean(middle[n] for n in neighbours[slot] or [slot]) for slot in slots})


def _spread(wanted: Mapping[Slot, float]) -> dict[Slot, float]:
    """As near to the wanted middles as they can be without overlap. Slots that collide move as one block."""
    order = sorted(wanted, key=wanted.__getitem__)
    offsets = [0.0]
    for upper, lower in pairwise(order):
        offsets.append(offsets[-1] + (_height(upper) + _height(lower)) / 2 + ROW_GAP)
    blocks: list[tuple[float, int]] = []
    for slot, offset in zip(order, offsets, strict=True):
        shift, size = wanted[slot] - offset, 1
        while blocks and blocks[-1][0] > shift:
            above, count = blocks.pop()
            shift, size = (shift * size + above * count) / (size + count), size + count
        blocks.append((shift, size))
    shifts = [shift for shift, size in blocks for _ in range(size)]
    return {slot: offset + shift for slot, offset, shift in zip(order, offsets, shifts, strict=True)}


def _arrow(edge: Edge, route: list[Slot], column: Mapping[Slot, int], middle: Mapping[Slot, int]) -> Arrow:
    if edge.is_dashed and route[0] != edge.source:  # Or it would lie on the edge that it runs against.
        middle = {slot: middle[slot] + (NODE_HEIGHT // 4 if _height(slot) else 0) for slot in route}
    x, y = _left(column[route[0]]) + NODE_WIDTH, middle[route[0]]
    line, label = f"M{x} {y}", (x + COLUMN_GAP // 2, (y + middle[route[1]]) // 2)
    head = f"M{x} {y}l8 -4v8z"
    for previous, slot in pairwise(route):
        x, y = _left(column[slot]), middle[slot]
        bend = x - COLUMN_GAP // 2
        line += f"H{x - COLUMN_GAP}C{bend} {middle[previous]} {bend - 8} {y} {x - 8} {y}H{x}"
    if route[0] == edge.source:
        head = f"M{x} {y}l-8 -4v8z"
    return Arrow(edge, line, head, *label)


def _left(column: int) -> int:
    return MARGIN + column * (NODE_WIDTH + COLUMN_GAP)


def _height(slot: Slot) -> int:
    return NODE_HEIGHT if isinstance(slot, str) else 0
