from dataclasses import dataclass

from etlcore.counts import Counts

OUTCOMES = ("written", "filtered", "rejected", "unprocessed")
SMALLEST_VISIBLE_SHARE = 0.006


@dataclass(frozen=True)
class Share:
    """Where some records went, and their stretch of a bar that is 1,000 wide."""

    name: str
    count: int
    start: int
    width: int


def shares(counts: Counts) -> list[Share]:
    """One rejected record among millions still gets a stretch that can be seen."""
    least = (counts.read + counts.added) * SMALLEST_VISIBLE_SHARE
    numbers = [getattr(counts, name) for name in OUTCOMES]
    sizes = [max(number, least) if number else 0 for number in numbers]
    edges = [round(1000 * sum(sizes[:index]) / (sum(sizes) or 1)) for index in range(len(sizes) + 1)]
    return [
        Share(name, number, start, end - start)
        for name, number, start, end in zip(OUTCOMES, numbers, edges, edges[1:], strict=False)
    ]
