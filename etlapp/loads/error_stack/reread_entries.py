"""The waiting entries of files that a request reads again.

A changed file is a correction, which replaces all that it had before, or a new delivery, which does not.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import Run
from etlapp.loads.steps.safeguards.files.corrected_files import has_dated_name
from etlapp.loads.steps.safeguards.files.read_files import ReadFiles, earlier_readings
from etlapp.loads.steps.safeguards.reposts.resent_entries import loaded_rows
from etlapp.loads.steps.safeguards.row_choices import CORRECTED
from etlapp.loads.steps.staged import staged_rows
from etlcore.fields import FILE, POSITION, Field
from etlcore.sources.files.source_file import outer_name, outer_names
from etlcore.staging.keys import columns_behind, key_texts
from etlcore.transform.effect import Effect


class RereadEntries:
    """Where the target adds, a changed file is held, and its remedy deletes the request with its entries."""

    def __init__(self, run: Run, effect: Effect) -> None:
        self._run, self._effect, self._files = run, effect, ReadFiles(run)
        self._by_file: dict[tuple[LoadRequest, str], set[int]] = {}
        if effect.accumulates or not self._files.by_name:
            return
        found = defaultdict(set)
        for number, name, sequence in Stack.of(run).waiting.values_list("request", "file", "sequence"):
            found[number, name].add(sequence)
        requests = LoadRequest.objects.in_bulk({number for number, _ in found})
        files = {number: ReadFiles(earlier) for number, earlier in requests.items()}
        self._by_file = {
            (requests[number], name): sequences
            for (number, name), sequences in found.items()
            if self._files.covers(files[number], name)
        }

    @property
    def sequences(self) -> set[int]:
        return set().union(*self._by_file.values())

    def outdated(self) -> set[int]:
        """Those of files that it reads unchanged or corrected. It meets again the ones that are still bad."""
        return set().union(*(each for file, each in self._by_file.items() if self._replaces(*file)))

    def _replaces(self, earlier: LoadRequest, name: str) -> bool:
        run, before = self._run, ReadFiles(earlier)
        last = next((each for each in earlier_readings(run) if ReadFiles(each).covers(before, name)), None)
        if last and last != earlier:
            return False  # The entries have outlived a new delivery.
        if CORRECTED.removes(run):
            return True
        source = run.flow.structure(run.source_name)
        if not earlier.has_files or source.names != earlier.plan.flow.structure(earlier.source_name).names:
            return False
        # A file that has lost loaded keys too is a rolling window, unless a person has chosen otherwise.
        if self._effect.behind_key and self._share_repeated(earlier, name, self._effect.behind_key) < 1:
            return False
        is_by_name = run.settings.file_order != "arrival"
        is_dated = has_dated_name(outer_name(name))
        if self._files.content(name) == before.content(name) != "" or (is_by_name and is_dated):
            return True
        share = self._share_repeated(earlier, name, source.fields, if_none=0)
        return share >= (0.5 if is_by_name else 1)

    def _share_repeated(
        self, earlier: LoadRequest, name: str, fields: Sequence[Field], if_none: float = 1
    ) -> float:
        """Of the file's records that were not rejected, the share whose values it still has."""
        columns = [*columns_behind(fields), FILE]
        present = pa.chunked_array(_texts(staged_rows(self._run, columns), name, fields), pa.string())
        before = pa.chunked_array(
            _texts(loaded_rows(earlier, [*columns, POSITION]), name, fields), pa.string()
        )
        return pc.sum(pc.is_in(before, present)).as_py() / len(before) if len(before) else if_none


def _texts(packages: Iterator[pa.Table], name: str, fields: Sequence[Field]) -> list[pa.Array]:
    own = (
        rows.filter(pc.equal(outer_names(rows[FILE]), outer_name(name))) for rows in packages if rows.num_rows
    )
    return [key_texts(rows, fields).fill_null("") for rows in own if rows.num_rows]
