"""Holds a number delta that may lose rows, for the kinds whose reader only answers for a range of numbers."""

from etlcore.definitions.sources import Delta
from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.remedies import START_ANEW, Action, Setting
from etlcore.sources.generic_delta import (
    GenericPointer,
    Value,
    Window,
    delta_scope,
    from_the_start,
    intervals,
    label,
    may_read_again,
    parsed,
    pointer_at,
    watches_gaps,
)
from etlcore.sources.reading import Extraction, Reader, WrappedReader
from etlcore.sources.scope import Scope

NUMBERS_FELL = MessageKind("W", "DELTA", 15)
LATE_NUMBERS = MessageKind("W", "DELTA", 32)

RESTART_NUMBERS = Action(
    "The numbers have started again: keep what is loaded, and read them from the start", "read_again"
)


class NumberGuard(WrappedReader):
    def __init__(self, reader: Reader, extraction: Extraction, delta: Delta) -> None:
        super().__init__(reader)
        self._extraction, self._delta = extraction, delta

    def scope(self, log: MessageLog) -> Scope:
        extraction, delta, scope = self._extraction, self._delta, self._reader.scope(log)
        if not extraction.pointers:
            return scope
        if watches_gaps(delta, extraction.accumulates) and not may_read_again(delta, extraction.accumulates):
            log.add(self._late())
        window, start = Window.of(delta, scope.bounds), GenericPointer.of(extraction.pointers[-1])
        if window.up_to is None or window.after is None:
            return scope
        highest = window.up_to + intervals(delta, extraction.accumulates)[1]
        # A delta that looks back beyond zero reads every number anyway.
        if highest >= parsed(delta, start.value) or window.after < 0:
            return scope
        assert scope.pointer
        if extraction.numbers_restart:
            anew = delta_scope(from_the_start(extraction, delta), delta, highest)
            assert anew.pointer
            return Scope(scope.bounds | anew.bounds, scope.pointer | anew.pointer)
        log.add(self._fallen(highest, start.label))
        # Left where it is, the pointer would pass over the rows that are still to come.
        return Scope(scope.bounds, scope.pointer | pointer_at(delta, highest))

    def _late(self) -> Message:
        source = self._extraction.source
        text = (
            f'A row that commits after a higher number would be lost, as "{source}" is '
            'asked for each number once. Set the delta\'s "upper" to 0 if the source has one writer, '
            "or else to how many numbers can be in open transactions."
        )
        one_writer = Setting("The source has one writer", ("sources", source, "delta", "upper"), 0)
        return Message(LATE_NUMBERS, text, remedies=(one_writer,))

    def _fallen(self, highest: Value, pointer: str) -> Message:
        extraction = self._extraction
        text = (
            f"The highest number of {extraction.source} is {label(highest)}, below the pointer at {pointer}. "
            f"If only the latest rows were deleted, set the request green: the load goes on after "
            f"{label(highest)}. If the numbers have started again, this delta misses new rows: read them "
            "from the start."
        )
        remedies = (RESTART_NUMBERS,) if extraction.accumulates else (START_ANEW, RESTART_NUMBERS)
        return Message(NUMBERS_FELL, text, remedies=remedies)
