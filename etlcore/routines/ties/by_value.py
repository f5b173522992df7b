"""Ties a call's rows to the records that hold their values: in a column, or in what they have looked up."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.columns import contiguous
from etlcore.following.asked import ANYONE, Asked, codes_of, equal_pairs
from etlcore.routines.ties.calls import NO_PAIRS, Call, Column, Pairs, gathered
from etlcore.routines.ties.frames import Held

_MOST_STEPS = 12  # Of a chain of lookups, such as the way up a hierarchy.
_PAIRS_FOR_EACH_RECORD = 20
_FEW_PAIRS = 50_000


class _TooMany(Exception):
    """Keeping the pairs would cost more than reworking all records."""


def tied_by_value(
    calls: Sequence[Call],
    settled: Sequence[Call],
    held: Sequence[Held],
    records: np.ndarray,
    constants: Collection[str],
) -> Iterator[Asked]:
    """`settled` are the calls whose askers are all known. `records` are all that the routines were given."""
    by_kind = defaultdict(list)
    for call in calls:
        by_kind[call.kind, call.is_complete].append(call)
    limit = max(_FEW_PAIRS, _PAIRS_FOR_EACH_RECORD * len(records))
    pools = [_Pool(alike, records, limit) for alike in by_kind.values()]
    wanted = pa.concat_arrays([values for pool in pools for values in pool.values])
    try:
        known = [*held, *(each for call in settled for each in _answers(call, call.askers, wanted, limit))]
        for pool in pools:
            pool.learn([Held(each.records, _texts(each.values)) for each in known])
            pool.learn_constants(constants)
        for _ in range(_MOST_STEPS):
            answers = [each for pool in pools if pool.tie() for each in pool.answers(wanted)]
            if not any([pool.learn(answers) for pool in pools]):  # noqa: C419
                return (asked for pool in pools for asked in pool.asked())
    except _TooMany:
        pass
    return (asked for pool in pools for asked in pool.asked(is_given_up=True))


class _Pool:
    """The distinct rows of the calls of one kind."""

    def __init__(self, calls: Sequence[Call], records: np.ndarray, limit: int) -> None:
        self._calls, self._records, self._limit = calls, records, limit
        columns = zip(*(call.arguments for call in calls), strict=True)
        encoded = [pa.concat_arrays(list(map(_texts, parts))).dictionary_encode() for parts in columns]
        self.values = [each.dictionary for each in encoded]
        self._starts = np.cumsum([0, *(len(call.arguments[0]) for call in calls)])
        self._distinct_of = distinct_of = codes_of([each.indices for each in encoded])
        self._examples = np.unique(distinct_of, return_index=True)[1]
        self._codes = [np.asarray(each.indices, np.int64)[self._examples] for each in encoded]
        askers = [
            Pairs(distinct_of[start + call.askers.rows], call.askers.records)
            for call, start in zip(calls, self._starts, strict=False)
        ]
        self._askers = _distinct(askers)
        self._holders = [NO_PAIRS for _ in encoded]  # Here the rows are the codes of an argument's values.
        self._ties, self._is_covered = NO_PAIRS, False

    def learn(self, held: Sequence[Held]) -> bool:
        """Whether any of it was new."""
        before = [len(each.rows) for each in self._holders]
        for at, values in enumerate(self.values):
            found = [self._holders[at]]
            for records, texts in held if len(values) > 1 else ():
                codes = np.asarray(pc.index_in(texts, values).fill_null(-1), np.int64)
                if (is_held := (codes >= 0) & (records != ANYONE)).any():
                    found.append(Pairs(codes[is_held], records[is_held]))
            self._holders[at] = _distinct(found) if found[1:] else found[0]
        return before != [len(each.rows) for each in self._holders]

    def learn_constants(self, constants: Collection[str]) -> None:
        """Any record may ask for a value that stands in the code."""
        written = pa.array(list(constants), pa.string())
        for values in (each for each in self.values if len(each) > 1):
            own = values.filter(pc.is_in(values, written))
            if 0 < len(own) * len(self._records) <= self._limit:
                each = _product(len(own), self._records)
                self.learn([Held(each.records, own.take(each.rows))])
            elif len(own) and not self._calls[0].is_complete:
                raise _TooMany

    def tie(self) -> bool:
        """Whether the ties have grown."""
        try:
            by_value = _distinct([self._by_value()])
        except _TooMany:
            by_value = NO_PAIRS
        before, self._ties = self._ties, _distinct([self._askers, by_value])
        has_all_rows = np.bincount(by_value.rows, minlength=len(self._examples)).all()
        self._is_covered = bool(has_all_rows) and len(self._ties.rows) == len(by_value.rows)
        return not all(map(np.array_equal, before, self._ties))

    def answers(self, wanted: pa.Array) -> Iterator[Held]:
        for call, start in zip(self._calls, self._starts, strict=False):
            if any(pc.any(pc.is_in(_texts(column), wanted)).as_py() for column in _keylike(call.answers)):
                own = self._distinct_of[start : start + len(call.arguments[0])]
                distinct, rows = np.unique(own, return_index=True)
                lefts, ties = _joined(distinct, self._ties.rows, self._limit)
                yield from _answers(call, Pairs(rows[lefts], self._ties.records[ties]), wanted, self._limit)

    def asked(self, is_given_up: bool = False) -> Iterator[Asked]:
        """If a row is nobody's, or not its asker's, keys were computed and have found records by chance."""
        lookups = gathered(
            asked.renumbered(np.arange(start, end))
            for call, start, end in zip(self._calls, self._starts, self._starts[1:], strict=False)
            for asked in call.asked
        )
        if not self._calls[0].is_complete and (is_given_up or not self._is_covered):
            return (asked.untied() for asked in lookups)
        rows, records = self._ties if len(self._ties.rows) else self._askers
        return (replace(each.passed_to(self._examples[rows], records), is_inferred=True) for each in lookups)

    def _by_value(self) -> Pairs:
        """An argument that no record holds, such as a constant, leaves the choice to the others."""
        if len(self._examples) == 1 or len(self._records) == 1:
            return _product(len(self._examples), self._records)
        held = [at for at, holders in enumerate(self._holders) if len(holders.rows)]
        used = [
            at for at in held if np.bincount(self._holders[at].rows, minlength=len(self.values[at])).all()
        ] or held
        if not used:
            return NO_PAIRS
        codes, records = [self._holders[used[0]].rows], self._holders[used[0]].records
        for holders in (self._holders[at] for at in used[1:]):
            lefts, rights = _joined(records, holders.records, self._limit)
            codes, records = [*(each[lefts] for each in codes), holders.rows[rights]], records[lefts]
        both = codes_of(
            [pa.array(np.concatenate([own, self._codes[at]])) for own, at in zip(codes, used, strict=True)]
        )
        lefts, rows = _joined(both[: len(records)], both[len(records) :], self._limit)
        return Pairs(rows, records[lefts])


def _answers(call: Call, askers: Pairs, wanted: pa.Array, limit: int) -> Iterator[Held]:
    """Those that some call was given in turn."""
    for texts in map(_texts, _keylike(call.answers)):
        if not len(own := np.flatnonzero(pc.is_in(texts, wanted))):
            continue
        of_askers, of_answers = askers.rows, own
        if call.matched is not None:
            sides = zip(call.arguments, call.matched, strict=True)
            both = codes_of([pa.concat_arrays([_texts(given), _texts(found)]) for given, found in sides])
            of_askers, of_answers = both[askers.rows], both[len(call.arguments[0]) + own]
        lefts, rights = _joined(of_askers, of_answers, limit)
        yield Held(askers.records[lefts], texts.take(own[rights]))


def _keylike(columns: Sequence[Column]) -> list[Column]:
    return [
        each for each in columns if not (pa.types.is_decimal(each.type) or pa.types.is_floating(each.type))
    ]


def _texts(column: Column) -> pa.Array:
    """Routines change a value's type on its way more often than its text."""
    column = contiguous(column)
    if pa.types.is_struct(column.type):
        return pc.binary_join_element_wise(*map(as_text, column.flatten()), "")
    return as_text(column)


def _joined(left: np.ndarray, right: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    if np.bincount(right + 1, minlength=left.max(initial=0) + 2)[left + 1].sum() > limit:
        raise _TooMany
    return equal_pairs(left, right)


def _product(rows: int, records: np.ndarray) -> Pairs:
    return Pairs(np.tile(np.arange(rows), len(records)), np.repeat(records, rows))


def _distinct(parts: Sequence[Pairs]) -> Pairs:
    """In the order of the records."""
    numbers = np.concatenate([(records << 32) + rows for rows, records in parts])
    numbers.sort(kind="stable")  # It is quick on parts that are in order.
    numbers = numbers[np.diff(numbers, prepend=numbers[:1] - 1) != 0]
    return Pairs(numbers & 0xFFFFFFFF, numbers >> 32)
