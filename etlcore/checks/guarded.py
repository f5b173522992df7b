"""Lets a check give up quietly when what it needs is broken, as that is reported in its own place."""

from collections.abc import Iterable, Iterator

from pydantic import PrivateAttr

from etlcore.checks.structures import check_shape
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import Problem
from etlcore.fields import Structure


class BrokenNeed(Exception):
    pass


class GuardedFlow(Flow):
    """A flow whose structures may be asked for before they have passed their checks."""

    _structures: dict[str, Structure] = PrivateAttr(default_factory=dict)
    _broken: dict[Reference, list[Problem]] = PrivateAttr(default_factory=dict)

    @classmethod
    def around(cls, flow: Flow) -> "GuardedFlow":
        return cls.model_construct(**dict(flow))

    @property
    def shape_problems_met(self) -> list[Problem]:
        return [problem for problems in self._broken.values() for problem in problems]

    def structure(self, name: str) -> Structure:
        reference = self.find_structure(name)
        if reference is None or reference in self._broken:
            raise BrokenNeed
        if name not in self._structures:
            if problems := list(check_shape(self, reference)):
                self._broken[reference] = problems
                raise BrokenNeed
            self._structures[name] = super().structure(name)
        return self._structures[name]


def until_broken(problems: Iterable[Problem]) -> Iterator[Problem]:
    try:
        yield from problems
    except BrokenNeed:
        return
