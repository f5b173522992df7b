"""A rebuild and Verify run each request under its own day. A reversal still gets the rows of its twin."""

from dataclasses import replace

import pyarrow as pa

from etlapp.loads.booked.bookings import is_timed
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import rows_writer
from etlapp.loads.warehouse import storage
from etlcore.fields import POSITION, RECORD, RECORDMODE
from etlcore.publishing.repairs.mirrors import Mirror
from etlcore.stores.state import Output


class Reruns:
    """Takes the requests in their order: first the packages of one, and then its results."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._write = context, rows_writer(context, "as-booked")
        self._mirror = Mirror.of(context.flow, context.load_name) if is_timed(context) else None
        self._texts: list[list[str]] = [[]]  # Each request's files.
        self._outputs: list[Output] = []

    @property
    def is_needed(self) -> bool:
        return self._mirror is not None

    def note(self, staged: pa.Table) -> pa.Table:
        if self._mirror:
            path = self._context.path(f"twins-{len(self._texts)}-{len(self._texts[-1])}", ".arrows")
            self._texts[-1].append(storage().write_arrow(path, self._mirror.likeness.texts(staged)).path)
        return staged

    def mirrored(self, output: Output) -> Output:
        if not (mirror := self._mirror):
            return output
        *before, own = (map(storage().read_arrow, paths) for paths in self._texts)
        twins = mirror.likeness.twins(mirror.likeness.wanted(list(own)), reversed(list(enumerate(before))))
        booked = [self._outputs[number] for number in {number for number, _ in twins.values()}]
        files = list(output.files)
        is_tied = twins and all(mirror.fits(storage(), each) for each in (*booked, output))
        for index, file in enumerate(output.files if is_tied else ()):
            columns = [RECORD, POSITION, RECORDMODE]
            records = storage().read_parquet(file.path, columns).group_by(columns).aggregate([])
            if made := mirror.replaced(storage(), file, records, twins, booked):
                files[index] = self._write(made[0])
        self._texts.append([])
        self._outputs.append(replace(output, request=len(self._outputs)))
        return replace(output, files=files)
