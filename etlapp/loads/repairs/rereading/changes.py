"""In what the records that a request has staged may differ from those that its source would give now."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import Run
from etlcore.checks.changes.source_fields import SourceFields
from etlcore.definitions.parts import every_code
from etlcore.fields import Field
from etlcore.sources.files.formats.headers import column_names, column_number, folded
from etlcore.sources.files.spec import file_source
from etlcore.transform.compiled import compile_load

# The settings of a file source that decide what its records are.
_LAYOUT = (
    *("encoding", "delimiter", "quote", "escape", "multiline", "header", "header_row", "sheet", "member"),
    *("skip_rows", "skip_footer", "skip_labels", "totals", "total_labels"),
)


@dataclass(frozen=True)
class Changes:
    """The fields are those that the load may read, by their present names."""

    misread: tuple[str, ...] = ()  # From another column, or in another notation.
    unread: tuple[str, ...] = ()  # The source has gained them since, and may have had their columns.
    layout: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.misread or self.unread or self.layout)

    @property
    def fields(self) -> set[str]:
        return {*self.misread, *self.unread}

    def __str__(self) -> str:
        parts = (
            ("has read {} from another column or in another notation", self.misread),
            ("has not read {}", self.unread),
            ("had other settings for {}", self.layout),
        )
        return ", and ".join(text.format(", ".join(names)) for text, names in parts if names)


def changes_since(request: LoadRequest, run: Run, names: Collection[str]) -> Changes:
    """Of the fields with these `names`."""
    then, now = request.plan.flow, run.flow
    if request.source_id != run.source_id or not request.read:
        return Changes()
    source = now.structure(run.source_name)
    fields = SourceFields(then, then.structure(request.source_name), now, source)
    files = file_source(then, request.source_name), file_source(now, run.source_name)
    misread, unread = [], []
    for field in (field for field in source if field.name in names):
        if (pair := fields.pair(field.name)) is None:
            unread += [field.name] if has_passed_over(request, field) is not False else []
        elif fields.is_read_otherwise(field.name) or (
            column_names(pair[0]) != column_names(field) and has_passed_over(request, field)
        ):
            misread.append(field.name)
    layout = (name for name in _LAYOUT if all(files) and len({getattr(each, name) for each in files}) > 1)
    return Changes(tuple(misread), tuple(unread), tuple(layout))


def has_passed_over(request: LoadRequest, field: Field) -> bool | None:
    """Whether its files had the field's column, and no field took it. None if that is not known."""
    others = request.notes.other_columns
    if others is None or field.position or column_number(field.column, True):
        return None
    return not {*others}.isdisjoint(map(folded, column_names(field)))


def fields_seen(run: Run) -> set[str]:
    """Those that can make a difference to the load's rows."""
    first = compile_load(run.flow, run.load_name)[0]
    return {name for name in first.source.names if first.may_read(name)} | fields_used(run)


def fields_used(run: Run) -> set[str]:
    """Those that its settings, rules or routines name."""
    flow, settings = run.flow, run.settings
    first = compile_load(flow, run.load_name)[0]
    named = {*settings.filter, *settings.semantic_key, *run.selection, flow.record_mode_of(run.source_name)}
    named |= {name for rule in first for name in rule.reads or ()}
    named |= set(first.target.names if first.spec.expert_routine else ())
    code = "\n".join(each.text for each in every_code(first.name, first.spec))
    in_code = (
        n for n in first.source.names if re.search(rf"(?<!\w){re.escape(n)}(?!\w)", code, re.IGNORECASE)
    )
    return {field.name for field in map(first.source.find, named) if field} | set(
        filter(first.may_read, in_code)
    )
