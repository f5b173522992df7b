"""Whether the records of one key within one file or one read are versions, or lines of several kinds."""

from etlapp.loads.steps.context import Run
from etlcore.definitions.flow import Flow
from etlcore.transform.keys import key_source_fields


def has_versions(run: Run, flow: Flow) -> bool:
    """Then the later one counts. `flow` has the target with the key under which it is overwritten."""
    source, behind = flow.structure(run.source_name), key_source_fields(flow, run.load_name)
    if not set(source.key) <= set(behind):
        return False
    spec, settings = flow.sources.get(run.source_name), run.settings
    delta = flow.delta_of(run.source_name)
    if spec and spec.kind.reads_table:
        # Only the delta field gives its rows an order, and a key stands there once.
        return bool(delta and delta.field and not source.key and source[delta.field].name not in behind)
    is_declared = settings.dropped_keys == "remove" or settings.duplicates == "last"
    return is_declared or bool(spec and (spec.record_mode or delta))
