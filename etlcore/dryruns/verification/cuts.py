"""Finding the routine whose result depends on where the packages are cut."""

from collections.abc import Iterable, Iterator
from math import ceil
from typing import Any

import pyarrow as pa

from etlcore.definitions.flow import Flow
from etlcore.dryruns.verification.comparison import Comparison, Differences
from etlcore.dryruns.verification.rebuilding import Rebuilder, StoppedError
from etlcore.fields import POSITION
from etlcore.staging.cutting import cut_packages, numbered
from etlcore.staging.grouping import cut_by_key
from etlcore.transform.compiled import routines_of

SAMPLE_RECORDS = 1000
MOST_PACKAGES = 40
MOST_LISTED = 20


def sample_of(batches: Iterable[pa.Table]) -> pa.Table | None:
    unplaced = (rows.drop_columns(POSITION) if POSITION in rows.column_names else rows for rows in batches)
    return next(cut_packages(numbered(unplaced), SAMPLE_RECORDS), None)


def check_cut(plan: Flow, rebuilder: Rebuilder, sample: pa.Table) -> dict[str, Any]:
    """Runs the sample as one package and as many, and compares the two targets that result."""
    size, routines = ceil(sample.num_rows / MOST_PACKAGES), routines_of(plan, rebuilder.load)
    report: dict[str, Any] = {"records": sample.num_rows, "sizes": [sample.num_rows, size], "routines": []}
    try:
        found, stop = _differences(plan, rebuilder, sample, size), ""
    except StoppedError as error:
        found, stop = Differences(0, []), str(error)
    if found.count or stop:
        blamed = [
            path for path in routines if routines[1:] and _is_cause(plan, rebuilder, sample, size, path)
        ]
        report["routines"] = [".".join(path) for path in blamed or routines]
    return report | {"differing_keys": found.count, "differences": found.listed[:MOST_LISTED], "error": stop}


def _differences(plan: Flow, rebuilder: Rebuilder, sample: pa.Table, size: int) -> Differences:
    whole, cut = (
        rebuilder.built([rebuilder.transformed(plan, packages)])
        for packages in ([sample], _packages(plan, rebuilder, sample, size))
    )
    return Comparison(plan, rebuilder.load).differences(whole, cut)


def _packages(plan: Flow, rebuilder: Rebuilder, sample: pa.Table, size: int) -> Iterator[pa.Table]:
    source = plan.structure(plan.ends_of(rebuilder.load)[0])
    if key := [source[name] for name in plan.loads[rebuilder.load].semantic_key]:
        return cut_by_key(iter([sample]), key, size, rebuilder.empty.storage)
    return cut_packages([sample], size)


def _is_cause(plan: Flow, rebuilder: Rebuilder, sample: pa.Table, size: int, path: tuple[str, ...]) -> bool:
    """Whether the difference goes with this routine. Only a start or an end routine can be left out."""
    name, kind = path[1:3]
    if kind not in ("start_routine", "end_routine"):
        return False
    without = plan.overlaid(
        Flow(transformations={name: plan.transformations[name].model_copy(update={kind: None})})
    )
    try:
        return not _differences(without, rebuilder, sample, size).count
    except StoppedError:
        return False
