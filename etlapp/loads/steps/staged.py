"""The records that a request has read, as its packages keep them."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import QuerySet

from etlapp.loads.models import DataPackage, LoadRequest
from etlapp.loads.steps.context import DryProgress, Run, progress_of
from etlapp.loads.warehouse import storage
from etlapp.prepared import prepared
from etlcore.casting import as_text
from etlcore.fields import FILE, LINE, POSITION
from etlcore.sources.files.source_file import outer_name


def staged_paths(run: Run) -> list[str]:
    if isinstance(progress := progress_of(run), DryProgress):
        return [package.staged["path"] for package in progress.packages]
    return [file["path"] for file in _staged(run.number)]


@prepared
def _staged(number: int) -> QuerySet[DataPackage, Any]:
    return DataPackage.objects.filter(request=number).values_list("staged", flat=True)


def staged_rows(run: Run, columns: Collection[str] = ()) -> Iterator[pa.Table]:
    """Package by package, with all columns, or those of the given ones that it has."""
    return (storage().read_arrow(path, columns) for path in staged_paths(run))


def first_positions(run: Run, column: str) -> pa.Table:
    """Each value of a column as its "name", and the position "at" which it first stands."""

    def firsts(rows: pa.Table) -> pa.Table:
        found = rows.group_by("name").aggregate([("at", "min")])
        return pa.table({"name": found["name"], "at": found["at_min"]})

    packages = staged_rows(run, [column, POSITION])
    named = (pa.table({"name": as_text(rows[column]), "at": rows[POSITION]}) for rows in packages)
    return firsts(pa.concat_tables(map(firsts, named)))


def files_read(request: LoadRequest) -> dict[int, str]:
    """The files' names by the position of their first record. Namesakes show by their lines starting anew."""
    if request.settings.semantic_key:
        return dict(sorted((each["at"], each["name"]) for each in first_positions(request, FILE).to_pylist()))
    found, name, line = {}, "", 0
    for rows in filter(len, staged_rows(request, [FILE, LINE, POSITION])):
        names, lines = as_text(rows[FILE]), rows[LINE].to_numpy()
        is_other = np.append(names[0].as_py() != name, pc.not_equal(names[1:], names[:-1]))
        for row in np.flatnonzero(is_other | (np.diff(lines, prepend=line) < 0)):
            found[rows[POSITION][row].as_py()] = names[row].as_py()
        name, line = names[-1].as_py(), lines[-1]
    return found


def has_several_files(run: Run) -> bool:
    if run.settings.semantic_key:
        return first_positions(run, FILE).num_rows > 1
    # Otherwise the packages are in the order of the source.
    paths = staged_paths(run)
    ends = (storage().read_arrow(path, [FILE]) for path in {*paths[:1], *paths[-1:]})
    return len({name for rows in ends for name in pc.unique(as_text(rows[FILE])).to_pylist()}) > 1


def has_several_members(request: LoadRequest) -> bool:
    """Whether it has read records from more than one member of an archive."""
    if not (request.reads_files and request.read and has_several_files(request)):
        return False
    names = [name for name in first_positions(request, FILE)["name"].to_pylist() if name]
    return len(set(map(outer_name, names))) < len(names)
