"""Whether a request that runs again can do so on the records that it has staged."""

from dataclasses import replace

from etlapp.loads.models import LoadRequest, Plan
from etlcore.definitions.flow import Flow
from etlcore.fields import Field, FieldType


def stages_alike(request: LoadRequest, plan: Plan) -> bool:
    """Whether the staged packages are what an extraction under `plan` would have made of the same data."""
    before, now, load = request.plan.flow, plan.flow, request.load_name
    if _selection(before, load) != _selection(now, load) or not cuts_alike(request, plan):
        return False
    source = now.ends_of(load)[0]
    return before.sources.get(source) == now.sources.get(source) and before.structure(
        source
    ) == now.structure(source)


def can_keep_records(request: LoadRequest, plan: Plan) -> bool:
    """For a remedy, as the source may hold the next delivery by now. Numbers are staged unrounded."""
    before, now, load = request.plan.flow, plan.flow, request.load_name
    if request.source_name not in before.sources or _selection(before, load) != _selection(now, load):
        return False
    is_unsorted = before.loads[load].semantic_key and not now.loads[load].semantic_key
    return not is_unsorted and _reading(before, load) == _reading(now, load)


def cuts_alike(request: LoadRequest, plan: Plan) -> bool:
    before, now = request.settings, plan.flow.loads[request.load_name]
    return (before.package_size, before.semantic_key) == (now.package_size, now.semantic_key)


def _selection(flow: Flow, name: str) -> object:
    source, load = flow.ends_of(name)[0], flow.loads[name]
    spec = flow.sources.get(source)
    pushed_down = load.filter if spec and spec.kind.applies_filter else None
    choice_of_files = load.mode == "delta" and (load.repeats, load.file_order)
    order = source in flow.stores and load.duplicates
    return source, load.mode, choice_of_files, pushed_down, order


def _reading(flow: Flow, load: str) -> object:
    """Without what a wider field changes, unless that decides which rows a database sends.

    A file's cells are staged as they are written, so a code may even become a text, and a date a timestamp.
    """
    source = flow.ends_of(load)[0]
    spec, structure = flow.sources[source], flow.structure(source)
    choosing = [spec.delta.field] if spec.delta else []
    choosing += flow.loads[load].filter if spec.kind.applies_filter else ()
    exact = {structure.find(name) for name in choosing}
    families = {"int": "dec", "dec": "dec", "char": "char", "text": "char"}
    if spec.kind.reads_files:
        families = dict.fromkeys((*families, "numc"), "text") | dict.fromkeys(("date", "timestamp"), "date")

    def as_read(field: Field) -> Field:
        kind = field.type.kind
        if field in exact or kind not in families:
            return field
        return replace(field, type=FieldType(families[kind]), round=False, is_key_figure=False)

    return spec.model_dump(exclude={"fields"}), list(map(as_read, structure))
