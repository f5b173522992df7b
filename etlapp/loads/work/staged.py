"""The records that a request has read, as its packages keep them."""

from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest
from etlapp.loads.warehouse import storage
from etlcore.fields import FILE, POSITION
from etlcore.fitting import as_text


def staged_paths(request: LoadRequest) -> list[str]:
    return [file["path"] for file in request.packages.values_list("staged", flat=True)]


def staged_rows(request: LoadRequest, columns: Collection[str] = ()) -> Iterator[pa.Table]:
    """Package by package, with all columns, or those of the given ones that it has."""
    return (storage().read_arrow(path, columns) for path in staged_paths(request))


def first_positions(request: LoadRequest, column: str) -> pa.Table:
    """Each value of a column as its "name", and the position "at" which it first stands."""

    def firsts(rows: pa.Table) -> pa.Table:
        found = rows.group_by("name").aggregate([("at", "min")])
        return pa.table({"name": found["name"], "at": found["at_min"]})

    packages = staged_rows(request, [column, POSITION])
    named = (pa.table({"name": as_text(rows[column]), "at": rows[POSITION]}) for rows in packages)
    return firsts(pa.concat_tables(map(firsts, named)))


def has_several_files(request: LoadRequest) -> bool:
    if request.settings.semantic_key:
        return first_positions(request, FILE).num_rows > 1
    # Otherwise the packages are in the order of the source.
    packages = request.packages.only("request", "staged")
    ends = (
        storage().read_arrow(each.staged["path"], [FILE])
        for each in {packages.first(), packages.last()}
        if each
    )
    return len({name for rows in ends for name in pc.unique(as_text(rows[FILE])).to_pylist()}) > 1
