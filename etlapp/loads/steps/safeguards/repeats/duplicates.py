"""Counting a request's merged records, and holding it where different ones overwrite each other."""

from collections.abc import Iterable

from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import Run
from etlapp.loads.warehouse import storage
from etlcore.checks.review.load import condenses_packages
from etlcore.messages import RECORDS_MERGED, Finding, MessageKind, MessageLog
from etlcore.publishing.keys.merges import Overwrites, OverwriteSearch, Versions, count_merged
from etlcore.remedies import Setting
from etlcore.stores.state import Output
from etlcore.transform.effect import Effect

RECORDS_OVERWRITTEN = MessageKind("W", "MERGE", 2)


def look_for_duplicates(
    request: LoadRequest, effect: Effect, output: Output, staged: list[str], log: MessageLog
) -> None:
    """`staged` has the path of the staged package behind each of the output's files."""
    flow, name = request.plan.flow, request.target.name
    target = flow.structure(name)
    if not target.key or (name in flow.stores and flow.stores[name].type == "append"):
        return
    if not (merged := count_merged(storage(), target, output)):
        return
    log.report(Finding(RECORDS_MERGED, "Went into the same row as an earlier record of this request", merged))
    if not effect.overwrites or request.settings.duplicates == "last":
        return
    versions = _versions(request, output)
    has_one_row_a_record = not request.added and not versions.are_package_totals
    if versions.by == "order" and has_one_row_a_record:
        return
    if found := OverwriteSearch(storage(), target, output, staged, versions).overwrites():
        log.report(_finding(request, found, versions))


def overwritten_rows(run: Run, count: int, examples: tuple[str, ...], fields: Iterable[str]) -> Finding:
    """Where the other records came with earlier requests."""
    cause = f"Different records of {run.source_name} overwrite each other in {run.target_name}"
    advice = (
        f"To keep every record, give {run.target_name} a longer key, or sum its amounts and load it anew. "
        'If the last one should win, set "duplicates: last" on the load.'
    )
    remedies = (last_wins(run), *summing(run, fields))
    return Finding(RECORDS_OVERWRITTEN, cause, count, "row", examples, None, advice, remedies)


def last_wins(request: Run) -> Setting:
    return Setting("Let the last record win", ("loads", request.load_name, "duplicates"), "last")


def _versions(request: LoadRequest, output: Output) -> Versions:
    flow = request.plan.flow
    source, spec = flow.structure(request.source_name), flow.sources.get(request.source_name)
    figures = flow.structure(request.target.name).key_figures
    overwrites_a_figure = any(each.get(name) == "overwrite" for each in output.writes for name in figures)
    has_totals = overwrites_a_figure and len(output.files) > 1 and condenses_packages(flow, request.load_name)
    if source.key:
        return Versions("source key", [source[name] for name in source.key], has_totals)
    is_ordered = request.mode == REPOST or (spec and (spec.record_mode or spec.delta))
    return Versions("order" if is_ordered else "file", (), has_totals)


def _finding(request: LoadRequest, found: Overwrites, versions: Versions) -> Finding:
    target = request.target.name
    cause = f"Different records overwrite each other in {target}, and all but the last of a key would be lost"
    adding = 'give their rules "aggregation: sum"'
    if versions.are_package_totals:
        cause = f"A routine totals each package by itself, and the packages overwrite each other in {target}"
        adding = 'give the amounts the aggregation "sum", or the load a "semantic_key"'
    advice = (
        f"To add amounts up, {adding}. To keep every record, give {target} a longer key. "
        'If the last one should win, set "duplicates: last" on the load.'
    )
    remedies = (last_wins(request), *summing(request, found.fields))
    return Finding(RECORDS_OVERWRITTEN, cause, found.count, "record", found.examples, None, advice, remedies)


def summing(request: Run, overwritten: Iterable[str]) -> list[Setting]:
    """Where the store holds data, `holds.offers` makes it a remedy that loads the store anew."""
    flow, target = request.flow, request.target_name
    name = request.settings.transformation[-1]
    spec = flow.transformations[name]
    figures = [field for field in overwritten if field in flow.structure(target).key_figures]
    if target not in flow.stores or len(figures) != 1 or figures[0] not in spec.rules:
        return []
    path = ("transformations", name, "rules", figures[0], "aggregation")
    return [Setting(f"Add up {figures[0]}", path, "sum")]
