"""Which numbers a source negates in its reversals, as the records that they reverse show."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Q

from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.outputs import in_target
from etlapp.loads.steps.safeguards.appended.inbound_layer import requests_read
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import StoreReaders, storage
from etlcore.columns import contiguous, counting
from etlcore.fields import POSITION, RECORDMODE, Field
from etlcore.publishing.drift.unmatched_reversals import UnmatchedReversals
from etlcore.publishing.tracing import mode_column
from etlcore.staging.keys import columns_behind, key_texts
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import scan_parts
from etlcore.transform.compiled import compile_load

_SAMPLE = 500  # Reversals of each mode.
_ENOUGH = 3  # By chance, a record may have the opposite amount of the one that is reversed.
_POSITIVE, _NEGATIVE = "^[^-]*[1-9]", "^-.*[1-9]"


class Seen(NamedTuple):
    negated: dict[str, bool]  # By field. Those of which the data shows nothing are left out.
    guessed: frozenset[str] = frozenset()  # Told from the after images, for want of the records.


class _Record(NamedTuple):
    identity: str  # Its values without their signs.
    position: int
    signs: tuple[int, ...]


def seen_signs(request: LoadRequest, names: Sequence[str]) -> dict[str, Seen]:
    """By record mode, for those that the request has."""
    records = _Records(request, [request.plan.flow.structure(request.source_name)[name] for name in names])
    samples = {mode: sample for mode in ("X", "R") if (sample := records.sample(mode))}
    return {mode: records.seen(sample, mode) for mode, sample in samples.items()}


def odd_reversals(
    request: LoadRequest, names: Sequence[str], seen: dict[str, Seen]
) -> dict[frozenset[str], list[int]]:
    """The positions of those that negate other numbers than the rest do, by those numbers."""
    numbers = [request.plan.flow.structure(request.source_name)[name] for name in names]
    usual = {
        mode: {field.name for field in numbers if each.negated.get(field.name, field.is_key_figure)}
        for mode, each in seen.items()
    }
    odd, has_all = _Records(request, numbers).odd(usual)
    others = in_target(request).filter(~Q(source=request.source_id) | Q(has_files=False))
    if odd and not (has_all and (request.source_store_id or not others.exists())):
        # The record may be gone, and another be like it in all that the rules read.
        odd, _ = _Records(request, numbers, is_whole=True).odd(usual)
    return odd


class _Records:
    def __init__(self, request: LoadRequest, numbers: Sequence[Field], is_whole: bool = False) -> None:
        flow, load = request.plan.flow, request.load_name
        self._request, self._numbers, self._mode = request, numbers, mode_column(flow, load)
        rules = compile_load(flow, load)[0]
        source, delta = rules.source, flow.delta_of(request.source_name)
        differing = {self._mode, source[delta.field].name if delta and delta.field else ""}
        read = (f for f in source if is_whole or f.name in source.key or rules.may_read(f.name))
        self._fields = [*(f for f in read if f.name not in differing and f not in numbers), *numbers]
        self._columns = [*columns_behind(self._fields), self._mode, POSITION]

    def sample(self, mode: str) -> list[_Record]:
        found: list[_Record] = []
        for modes, path in self._own_modes():
            if len(found) < _SAMPLE and (is_wanted := pc.equal(modes, mode)).true_count:
                rows = storage().read_arrow(path, self._columns).filter(is_wanted)
                found += self._records(rows.slice(0, _SAMPLE - len(found)))
        return found

    def seen(self, reversals: Sequence[_Record], mode: str) -> Seen:
        """It goes back until the records agree with the definitions, or plainly do not."""
        twins, votes = defaultdict[str, list[_Record]](list), dict[Field, int]()
        signed = [f for i, f in enumerate(self._numbers) if any(each.signs[i] for each in reversals)]
        wanted = pa.array({each.identity for each in reversals}, pa.string())
        for rows in self._earlier(max(each.position for each in reversals)):
            rows = rows.filter(self._is_image(rows))
            for record in self._records(
                rows.filter(pc.is_in(self._identities(rows), wanted)) if rows else rows
            ):
                twins[record.identity].append(record)
            votes = self._votes([(one, _signs_before(one, twins[one.identity])) for one in reversals])
            agreement = (votes.get(f, 0) * (1 if f.is_key_figure else -1) for f in signed)
            if all(each > 0 or each <= -_ENOUGH for each in agreement):
                break
        lacking = [field for field in signed if field not in votes]
        guesses = self._votes(self._with_after_images(reversals)) if lacking and mode == "X" else {}
        guesses = {field: guesses[field] for field in lacking if guesses.get(field) and self._is_open(field)}
        negated = {field.name: vote > 0 for field, vote in (votes | guesses).items() if vote}
        return Seen(negated, frozenset(field.name for field in guesses))

    def odd(self, usual: dict[str, set[str]]) -> tuple[dict[frozenset[str], list[int]], bool]:
        """Also whether each reversal has met a record. `usual` are the numbers that each mode negates."""
        found = defaultdict[frozenset[str], list[int]](list)
        with connect(storage()) as database:
            reversals = UnmatchedReversals(database)
            for rows in staged_rows(self._request, self._columns):
                for mode, negated in usual.items():
                    if own := rows.filter(pc.equal(_modes(rows, self._mode), mode)):
                        reversals.add(self._signed(own), self._signs(own, negated))
            images = (rows.filter(self._is_image(rows)) for rows in self._earlier(reversals.last_position()))
            left = reversals.left_by(self._signed(rows) for rows in images if rows)
        for signs, twin, positions in left:
            if twin:
                flipped = zip(self._numbers, signs, twin, strict=True)
                found[frozenset(field.name for field, own, its in flipped if own != its)] += positions
        return found, all(twin for _, twin, _ in left)

    def _signed(self, rows: pa.Table) -> pa.Table:
        return pa.table(
            {"identity": self._identities(rows), "place": rows[POSITION], "signs": self._signs(rows)}
        )

    def _signs(self, rows: pa.Table, negated: Collection[str] = ()) -> pa.Array:
        """A character for each number. A zero counts as positive, negated or not."""
        patterns = (_POSITIVE if field.name in negated else _NEGATIVE for field in self._numbers)
        tests = map(pc.match_substring_regex, (key_texts(rows, [f]) for f in self._numbers), patterns)
        return pc.binary_join_element_wise(
            *(pc.if_else(each.fill_null(False), "-", "+") for each in tests), ""
        )

    def _is_image(self, rows: pa.Table) -> pa.Array:
        return pc.is_in(_modes(rows, self._mode), pa.array(["", "N", "A"]))

    def _is_open(self, field: Field) -> bool:
        spec = self._request.plan.flow.sources.get(self._request.source_name)
        return bool(spec and spec.fields[field.name].key_figure is None)

    def _votes(self, pairs: Sequence[tuple[_Record, set[tuple[int, ...]]]]) -> dict[Field, int]:
        """How many more reversals have the other sign than the same. One that may have either is neither."""
        votes = Counter[Field]()
        for reversal, others in pairs:
            for index, field in enumerate(self._numbers):
                if products := {reversal.signs[index] * each[index] for each in others} - {0}:
                    votes[field] -= sum(products)
        return dict(votes)

    def _with_after_images(self, images: Sequence[_Record]) -> list[tuple[_Record, set[tuple[int, ...]]]]:
        before = {each.position + 1: each for each in images}
        found = []
        for rows in staged_rows(self._request, self._columns):
            follows = pc.is_in(rows[POSITION], pa.array(before, pa.int64()))
            after = self._records(rows.filter(pc.and_(follows, pc.equal(_modes(rows, self._mode), ""))))
            found += [(before[each.position], {each.signs}) for each in after]
        return found

    def _own_modes(self) -> Iterator[tuple[pa.Array, str]]:
        for file in self._request.packages.values_list("staged", flat=True):
            yield _modes(storage().read_arrow(file["path"], [self._mode]), self._mode), file["path"]

    def _earlier(self, position: int) -> Iterator[pa.Table]:
        """The request's own records up to a position, then those before it. Theirs are below zero."""
        request = self._request
        for rows in staged_rows(request, self._columns):
            yield rows.filter(pc.less(rows[POSITION], position))
        for rows in self._stored() if request.source_store_id else self._staged():
            if {self._mode, *(field.name for field in self._fields)} <= set(rows.column_names):
                yield rows.append_column(POSITION, counting(rows.num_rows, -rows.num_rows))

    def _staged(self) -> Iterator[pa.Table]:
        others = in_target(self._request).filter(source=self._request.source_id, has_files=True)
        return (rows for other in others.reverse() for rows in staged_rows(other, self._columns[:-1]))

    def _stored(self) -> Iterator[pa.Table]:
        request = self._request
        own = set() if request.mode == REPOST else set(requests_read(request).values_list("pk", flat=True))
        parts = StoreReaders(request.plan.flow, request.stores_as_of)[request.source_name].state.parts
        earlier = [part for part in reversed(parts) if not own.issuperset(part.requests)]
        for rows in scan_parts(storage(), earlier, self._fields, [RECORDMODE, REQUEST]):
            yield rows.filter(pc.invert(pc.is_in(rows[REQUEST], pa.array(own, pa.int64()))))

    def _identities(self, rows: pa.Table) -> pa.Array:
        return pc.replace_substring(contiguous(key_texts(rows, self._fields)), "-", "")

    def _records(self, rows: pa.Table) -> list[_Record]:
        if not rows.num_rows:
            return []
        signs = zip(*(map(_sign, key_texts(rows, [f]).to_pylist()) for f in self._numbers), strict=True)
        return list(map(_Record, self._identities(rows).to_pylist(), rows[POSITION].to_pylist(), signs))


def _modes(rows: pa.Table, name: str) -> pa.Array:
    return pc.utf8_trim_whitespace(contiguous(rows[name]).fill_null(""))


def _sign(text: str | None) -> int:
    return 0 if not (text and text.strip("-0.")) else -1 if text[0] == "-" else 1


def _signs_before(reversal: _Record, twins: Sequence[_Record]) -> set[tuple[int, ...]]:
    return {each.signs for each in twins if each.position < reversal.position}
