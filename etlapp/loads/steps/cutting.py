"""Cutting a run's records into packages."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.warehouse import storage
from etlcore.definitions.flow import Flow
from etlcore.fields import ONLOOKER
from etlcore.publishing.contributions.files import RUN_AS
from etlcore.staging.cutting import cut_packages, numbered
from etlcore.staging.grouping import cut_by_key


def cut(flow: Flow, load: str, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """A package runs as one request."""
    settings, source = flow.loads[load], flow.structure(flow.ends_of(load)[0])
    key = [source[name] for name in settings.semantic_key]
    size = settings.package_size
    for own in map(itemgetter(1), groupby(numbered(batches), runs_as)):
        for package in cut_by_key(own, key, size, storage()) if key else cut_packages(own, size):
            if ONLOOKER not in package.column_names or not pc.all(package[ONLOOKER]).as_py():
                yield package


def runs_as(records: pa.Table) -> int | None:
    """The earlier request whose number and day these records keep."""
    return records[RUN_AS][0].as_py() if RUN_AS in records.column_names and records.num_rows else None
