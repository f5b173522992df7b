"""A full load may read the new version of a file that it has loaded, which lacks keys of the old one."""

from collections.abc import Sequence
from pathlib import Path

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import deletion_writer
from etlapp.loads.steps.safeguards.dropped.full_reruns import runs_it_answers_for
from etlapp.loads.steps.safeguards.dropped.undelivered_keys import leave_out_unwritten
from etlapp.loads.steps.safeguards.files.corrected_files import KEYS_LEFT
from etlapp.loads.steps.safeguards.files.outdated_files import KEYS_REMOVED, OUTDATED_FILE
from etlapp.loads.steps.safeguards.moved.moved_rows import OLD_ROWS_STAY, own_keys
from etlapp.loads.steps.safeguards.repeats.doubled import listed
from etlapp.loads.steps.safeguards.row_choices import CORRECTED
from etlapp.loads.steps.safeguards.shares.regular_loads import KEEPS_MOVED
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.steps.staged import files_read
from etlapp.loads.warehouse import storage
from etlcore.messages import Finding, MessageLog
from etlcore.publishing.keys.written import IS_THERE, select_keys
from etlcore.publishing.snapshot_deletions import deletion_rows, first_keys, make_table
from etlcore.sources.files.choosing.file_versions import Version, superseded
from etlcore.sources.files.records import fixed_part
from etlcore.sources.files.scope import files_in
from etlcore.sources.files.source_file import file_name, outer_name
from etlcore.sources.files.spec import file_source
from etlcore.storage.duckdb_connection import connect, quote_all, stream
from etlcore.stores.layout import REQUEST
from etlcore.stores.state import Output, ResultFile
from etlcore.transform.effect import effect_of

_REMOVING = CORRECTED.removing("The file was corrected: remove these rows")


def rows_of_corrected_run(
    context: RunContext, output: Output, deleted: Sequence[object], log: MessageLog
) -> list[object]:
    """The files that delete such rows, if a person has chosen that. Other checks remove the `deleted`."""
    request = context.request
    if OLD_ROWS_STAY in log.counts or OUTDATED_FILE in log.counts or not (runs := _corrected_runs(request)):
        return []
    last, target = runs[-1], request.plan.flow.structure(request.target.name)
    history, owned = own_keys(context, output.files, list(map(ResultFile.model_validate, deleted)))
    with connect(storage()) as database, Trials.of(context) as trials:
        make_table(database, "gone", f"FROM ({owned}) WHERE {REQUEST} = {last.pk}")
        if not (count := leave_out_unwritten(database, request, trials)):
            return []
        others = [each for each in history.requests[:-1] if each.request not in {run.pk for run in runs}]
        covered = f"FROM ({select_keys(storage(), target, others, among='gone')}) WHERE {IS_THERE} LIMIT 1"
        covers_others, examples = bool(database.sql(covered).fetchall()), first_keys(database, "gone", target)
        if CORRECTED.removes(request) and not covers_others:
            cause = "The rows that the corrected file lacks are removed, as chosen"
            log.report(Finding(KEYS_REMOVED, cause, count, "key", examples))
            write = deletion_writer(context, "corrected-run")
            batches = stream(database, f"SELECT {quote_all(target.key)} FROM gone ORDER BY ALL")
            return [write(deletion_rows(keys, target)).content() for keys in batches]
    names = listed(_names(last) - _names(request))
    cause = f"The new version of {names} lacks keys that request {last.pk} wrote, and their rows would stay"
    advice = "Setting the request green keeps them."
    if covers_others:
        advice = (
            "Some had overwritten rows of other files. To bring those back, set this request red, delete "
            f"request {runs[0].pk}, and load the files since then without {names}. {advice}"
        )
    remedies = () if covers_others else (_REMOVING,)
    log.report(Finding(KEYS_LEFT, cause, count, "key", examples, None, advice, remedies))
    return []


def _corrected_runs(request: LoadRequest) -> list[LoadRequest]:
    """The runs that have read versions of its files and nothing else, if the last read an earlier version."""
    if request.mode != "full" or not request.reads_files or request.settings.repeats == "allow":
        return []
    own = _names(request)
    if not any(Version.of(name).rank for name in own):
        return []
    if not effect_of(request.plan.flow, request.load_name).only_overwrites:
        return []
    bases = {Version.of(name).base for name in own}
    earlier = runs_it_answers_for(request, KEEPS_MOVED).filter(written__gt=0).order_by("-pk").iterator()
    runs = (run for run in earlier if (names := _names(run)) and {Version.of(n).base for n in names} <= bases)
    if not (last := next(runs, None)) or not (old := _names(last) - own):
        return []
    if last.mode == "delta" and last.settings.file_order == "arrival":
        return []
    return [last, *runs][::-1] if old <= superseded([*old, *own]).keys() else []


def _names(run: LoadRequest) -> set[str]:
    """Only its records tell which files a full load's pattern has matched."""
    source = file_source(run.plan.flow, run.source_name)
    if source is None:
        return set()
    if files := files_in(run.bounds):
        return {file_name(file.path) for file in files}
    if run.file or fixed_part(source) == Path(source.path):
        return {file_name(run.file or source.path)}
    return set(map(outer_name, files_read(run).values())) if run.has_files and run.read else set()
