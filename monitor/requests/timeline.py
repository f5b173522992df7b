"""A request's work as bars: a lane for the extraction, for each slot of a worker, and for the publication."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.utils import timezone

from etlapp.loads.models import DataPackage, LoadRequest
from monitor.requests import tree

WIDTH = 1000
_NARROWEST = 3  # Bars that are narrower join their neighbours of the same light.
_PAUSE_WIDTH = 20
_SHORTEST_PAUSE = timedelta(seconds=10)


@dataclass(frozen=True)
class Bar:
    start: datetime
    end: datetime
    tone: str
    first: int = 0  # The numbers of its packages, if it has any.
    last: int = 0
    count: int = 1
    x: float = 0
    width: float = 0

    @property
    def duration(self) -> timedelta:
        return self.end - self.start


@dataclass(frozen=True)
class Lane:
    name: str
    bars: list[Bar]

    @property
    def packages(self) -> int:
        return sum(bar.count for bar in self.bars if bar.first)


@dataclass(frozen=True)
class Timeline:
    lanes: list[Lane]
    pauses: list[Bar]
    start: datetime
    end: datetime


def timeline_of(run: LoadRequest) -> Timeline | None:
    lanes = [lane for lane in _lanes(run) if lane.bars]
    if not lanes:
        return None
    scale = _Scale([bar for lane in lanes for bar in lane.bars])
    placed = [replace(lane, bars=_joined(list(map(scale.place, lane.bars)))) for lane in lanes]
    return Timeline(placed, list(map(scale.place, scale.pauses)), scale.moments[0], scale.moments[-1])


def _lanes(run: LoadRequest) -> list[Lane]:
    now, by_worker = timezone.now(), defaultdict[str, list[Bar]](list)
    begun = run.packages.exclude(state__in=[DataPackage.State.STAGED, DataPackage.State.SKIPPED])
    rows = begun.order_by("started_at").values_list("worker", "number", "light", "started_at", "ended_at")
    for worker, number, light, start, end in rows:
        if start:
            by_worker[worker].append(Bar(start, max(start, end or now), light, number, number))

    def phase(node: tree.Node, start: datetime | None, end: datetime | None) -> Lane:
        return Lane(node.label, [Bar(start, max(start, end or now), node.tone)] if start else [])

    extraction, publication = tree.phase_nodes(run, None)
    return [
        phase(extraction, run.extraction_started_at, run.extraction_ended_at),
        *(Lane(worker, slot) for worker in sorted(by_worker) for slot in _slots(by_worker[worker])),
        phase(publication, run.publication_started_at, run.publication_ended_at),
    ]


def _slots(bars: list[Bar]) -> list[list[Bar]]:
    """A worker runs several packages at once. Each takes the first lane that is free at its start."""
    slots: list[list[Bar]] = []
    for bar in bars:
        if free := next((slot for slot in slots if slot[-1].end <= bar.start), None):
            free.append(bar)
        else:
            slots.append([bar])
    return slots


class _Scale:
    """Time from left to right. A long pause, as before a decision or a restart, is cut short."""

    def __init__(self, bars: list[Bar]) -> None:
        bars = sorted(bars, key=lambda bar: bar.start)
        gaps, end = [], bars[0].end
        for bar in bars:
            if bar.start > end:
                gaps.append(Bar(end, bar.start, "neutral"))
            end = max(end, bar.end)
        span = end - bars[0].start
        busy = span - sum((gap.duration for gap in gaps), timedelta())
        self.pauses = [gap for gap in gaps if gap.duration > max(_SHORTEST_PAUSE, busy / 4)]
        shown = span - sum((pause.duration for pause in self.pauses), timedelta())
        pause_width = min(_PAUSE_WIDTH, WIDTH / 2 / (len(self.pauses) or 1))
        self._per_second = (WIDTH - pause_width * len(self.pauses)) / (shown.total_seconds() or 1)
        self.moments, self._places = [bars[0].start], [0.0]
        for pause in self.pauses:
            self._places.append(self._x(pause.start) + pause_width)
            self.moments.append(pause.end)
        self._places.append(self._x(end))
        self.moments.append(end)

    def place(self, bar: Bar) -> Bar:
        x = self._x(bar.start)
        return Bar(bar.start, bar.end, bar.tone, bar.first, bar.last, x=x, width=self._x(bar.end) - x)

    def _x(self, moment: datetime) -> float:
        index = bisect_right(self.moments, moment) - 1
        return self._places[index] + (moment - self.moments[index]).total_seconds() * self._per_second


def _joined(bars: list[Bar]) -> list[Bar]:
    """A red package among thousands stays visible: it is drawn last, and never too narrow."""
    joined = bars[:1]
    for bar in bars[1:]:
        last = joined[-1]
        if bar.tone == last.tone and bar.x + bar.width - last.x < 4 * _NARROWEST and bar.width < _NARROWEST:
            width = bar.x + bar.width - last.x
            joined[-1] = Bar(
                last.start, bar.end, bar.tone, last.first, bar.last, last.count + 1, last.x, width
            )
        else:
            joined.append(bar)
    visible = (replace(b, x=min(b.x, WIDTH - _NARROWEST), width=max(b.width, _NARROWEST)) for b in joined)
    return sorted(visible, key=lambda bar: {"red": 2, "yellow": 1}.get(bar.tone, 0))
