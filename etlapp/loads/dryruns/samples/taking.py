"""The background task that takes a source's sample."""

from contextlib import closing
from typing import Any

from etlapp.loads import warehouse
from etlapp.loads.dryruns.trial_reading import TrialReading
from etlapp.loads.jobs.background import Run
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.definitions.transformations import Transformation
from etlcore.dryruns.simulation.plans import SAMPLE_LOAD
from etlcore.dryruns.simulation.samples import RECORDS, sample_of
from etlcore.errors import LoadlightError
from etlcore.fields import RECORDMODE
from etlcore.messages import MessageLog
from etlcore.staging.cutting import cut_packages

_MOST_READ = 10 * RECORDS


def take_sample(run: Run) -> dict[str, Any]:
    arguments, present = run.task.arguments, warehouse.present()
    source = arguments["source"]
    own = Flow(
        transformations={SAMPLE_LOAD: Transformation(source=source, target=source)},
        loads={SAMPLE_LOAD: Load(transformation=(SAMPLE_LOAD,), package_size=RECORDS)},
    )
    flow, unfit = present.flow.overlaid(own), MessageLog()
    reading = TrialReading(
        run, warehouse.StoreReaders(flow, present.as_of), SAMPLE_LOAD, MessageLog(), arguments["upload"]
    )
    reading.substitute_missing_file(arguments["earlier_upload"])
    mode_field = flow.record_mode_of(source)
    with closing(reading.first(_MOST_READ)) as batches:
        columns = sample_of(cut_packages(batches, RECORDS), flow.structure(source), mode_field, unfit)
    if not columns[RECORDMODE]:
        causes = [message.text for message in (*unfit.kept, *reading.log.kept) if message.kind.type == "E"]
        cause = f"No record of {reading.origin} can be read. {causes[0]}" if causes else ""
        raise LoadlightError(cause or f"{reading.origin} has no records yet.")
    return {"columns": columns, "origin": reading.origin}
