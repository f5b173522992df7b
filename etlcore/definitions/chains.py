from typing import Literal, NamedTuple

from etlcore.definitions.base import Names, Spec
from etlcore.definitions.schedules import Schedule

# The keys that link a step to its predecessors, with the lights at which each lets it start.
CONDITIONS = {"on_green": ("green",), "on_red": ("red",), "always": ("green", "red")}


class Link(NamedTuple):
    predecessor: str
    condition: str


class ChainStep(Spec):
    shorthand = "load"

    load: str = ""
    activate: str = ""  # A store whose loaded requests it activates.
    on_green: Names = ()
    on_red: Names = ()
    always: Names = ()
    wait_for: Literal["all", "first"] = "all"

    @property
    def links(self) -> list[Link]:
        return [Link(name, condition) for condition in CONDITIONS for name in getattr(self, condition)]


class Chain(Spec):
    schedule: Schedule | None = None
    steps: dict[str, ChainStep]

    def predecessors(self) -> dict[str, list[str]]:
        return {name: [link.predecessor for link in step.links] for name, step in self.steps.items()}
