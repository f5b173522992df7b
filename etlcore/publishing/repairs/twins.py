"""Which record a source's own reversal cancels: its twin."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.fields import POSITION, RECORDMODE, Field, Structure
from etlcore.publishing import tracing
from etlcore.staging.keys import key_texts
from etlcore.stores.activation.fold import replaced

Place = tuple[int, int]  # A request, and a record's position in it.
Wanted = Mapping[str, list[int]]  # The positions of reversals, by their texts.

_TEXT = "__text"


@dataclass(frozen=True)
class Likeness:
    source: Structure
    mode: str  # The column with the record mode.
    fields: tuple[Field, ...]  # Those that twins share, signs apart.
    ending: tuple[str, ...]  # The record modes that cancel a record.

    def texts(self, records: pa.Table) -> pa.Table:
        """POSITION, RECORDMODE and a text that is equal for twins."""
        rows = tracing.typed(records, self.source)
        for field in (field for field in self.fields if field.is_key_figure and rows):
            rows = replaced(rows, field.name, pc.abs(rows[field.name]))
        texts = key_texts(rows, self.fields) if rows else pa.array([], pa.string())
        modes = tracing.plain_modes(rows, self.mode)
        found = pa.table({_TEXT: texts, RECORDMODE: modes, POSITION: rows[POSITION]})
        return found if "D" in self.ending else found.filter(pc.not_equal(modes, "D"))

    def wanted(self, texts: list[pa.Table], among: Iterable[int] | None = None) -> Wanted:
        """The reversals with the text of one at these positions, unless their twin is in the same request."""
        reversals = (each.filter(pc.is_in(each[RECORDMODE], pa.array(self.ending))) for each in texts)
        if among is not None:
            chosen = pa.array(list(among), pa.int64())
            reversals = (each.filter(pc.is_in(each[POSITION], chosen)) for each in reversals)
        own = pa.chunked_array([contiguous(each[_TEXT]) for each in reversals], pa.string()).unique()
        wanted, booked = defaultdict[str, list[int]](list), Counter[str]()
        for text, mode, position in _among(texts, own):
            if mode not in self.ending:
                booked[text] += 1
            elif booked[text]:
                booked[text] -= 1
            else:
                wanted[text].append(position)
        return dict(wanted)

    def twins(self, wanted: Wanted, earlier: Iterable[tuple[int, Iterable[pa.Table]]]) -> dict[int, Place]:
        """Going back through the texts of `earlier` requests, the first that no reversal has cancelled."""
        waiting, cancelled, found = {text: own[::-1] for text, own in wanted.items()}, Counter[str](), {}
        for request, texts in earlier if waiting else ():
            for text, mode, position in reversed(list(_among(texts, pa.array(waiting, pa.string())))):
                if mode in self.ending:
                    cancelled[text] += 1
                elif cancelled[text]:
                    cancelled[text] -= 1
                elif waiting[text]:
                    found[waiting[text].pop()] = request, position
            if not (waiting := {text: own for text, own in waiting.items() if own}):
                break
        return found


def _among(packages: Iterable[pa.Table], texts: pa.Array) -> Iterator[tuple[str, str, int]]:
    """In the order of the source."""
    found = [each.filter(pc.is_in(each[_TEXT], texts)) for each in packages]
    for rows in pa.concat_tables(found).sort_by(POSITION).to_batches() if found else ():
        yield from zip(*(rows[name].to_pylist() for name in (_TEXT, RECORDMODE, POSITION)), strict=True)
