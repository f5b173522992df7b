"""The background task that takes a source's sample."""

from contextlib import closing

from etlapp.loads import warehouse
from etlapp.loads.dryruns.origins import Origin
from etlapp.loads.dryruns.samples.kept import SampleResult, TakeSample
from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.steps.context import RunContext, Start
from etlapp.loads.steps.reading import read_packages
from etlcore.definitions.loads import Load
from etlcore.dryruns.simulation.samples import RECORDS, sample_of
from etlcore.errors import LoadlightError
from etlcore.fields import RECORDMODE
from etlcore.messages import MessageLog

_MOST_READ = 10 * RECORDS


def take_sample(run: RunningTask, arguments: TakeSample) -> SampleResult:
    source, present = arguments.source, warehouse.present()
    origin = Origin.or_substitute(present.flow, source, arguments.upload, arguments.earlier_upload)
    settings = Load(transformation=("",), package_size=RECORDS)
    context = RunContext.of_source(run, present, source, settings, Start(), origin.file)
    mode_field, log, unfit = (
        present.flow.record_mode_of(source),
        MessageLog(),
        MessageLog(),
    )
    with closing(read_packages(context, log, _MOST_READ, origin.staged(context))) as packages:
        columns = sample_of(packages, present.flow.structure(source), mode_field, unfit)
    name = origin.in_words(context)
    if not columns[RECORDMODE]:
        causes = [message.text for message in (*unfit.kept, *log.kept) if message.kind.type == "E"]
        cause = f"No record of {name} can be read. {causes[0]}" if causes else ""
        raise LoadlightError(cause or f"{name} has no records yet.")
    return {"columns": columns, "origin": name}
