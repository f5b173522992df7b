"""The grid of loads by day."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, time
from typing import Any

from django.db.models import Case, Count, Max, When

from etlapp.loads.models import LoadRequest
from etlapp.loads.requests.finding.filters import local_time
from etlapp.loads.requests.finding.lights import STATES_BY_LIGHT, shown_light
from etlapp.modeling.models import Definition


@dataclass
class Day:
    """One load's requests that started on one day."""

    day: date
    counts: Counter[str] = field(default_factory=Counter)
    newest: dict[str, int] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{self.day.day} {self.day:%B}"

    @property
    def lights(self) -> list[tuple[str, str, int]]:
        """Each with its count and its newest request."""
        return [
            (each, f"{self.counts[each]:,}", self.newest[each])
            for each in STATES_BY_LIGHT
            if self.counts[each]
        ]


def loads_by_day(days: list[date]) -> list[tuple[str, list[Day]]]:
    """Every active load, and any deleted one that ran on these days."""
    cells: dict[Any, list[Day]] = defaultdict(lambda: [Day(day) for day in days])
    # A database knows no time zones, or is slow at them, so it is given the days' ends.
    ends = [local_time(day, time.max) for day in days]
    column = Case(*(When(started_at__lte=end, then=index) for index, end in enumerate(ends)))
    requests = LoadRequest.objects.filter(started_at__range=(local_time(days[0], time.min), ends[-1]))
    groups = requests.annotate(column=column).values_list("load", "column", "state")
    for load, index, state, count, newest in groups.annotate(Count("pk"), Max("pk")):
        cell, light = cells[load][index], shown_light(state)
        cell.counts[light] += count
        cell.newest[light] = max(newest, cell.newest.get(light, 0))
    loads = Definition.objects.filter(kind="loads").values_list("pk", "name", "active")
    rows = [(name, cells[pk]) for pk, name, active in loads if active or pk in cells]
    return sorted(rows, key=lambda row: row[0].casefold())
