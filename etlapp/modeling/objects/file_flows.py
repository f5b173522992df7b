"""What a person says about a file in the wizard, and the flow that does it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from etlapp.modeling.objects.new_flows import whole_flow
from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow
from etlcore.sources.files.proposing.edits import FieldEdits
from etlcore.sources.files.records import fixed_part
from etlcore.sources.files.spec import FileSource


class Answers(BaseModel):
    """They go along from each reading of the file to the next."""

    name: str = ""
    next_file: Literal["", "adds", "updates", "replaces"] = ""
    on_error: Literal["", "continue", "fail"] = ""
    key: tuple[str, ...] = ()
    edits: FieldEdits = FieldEdits()
    boundaries: list[int] | None = None  # Of fixed-width columns. None leaves them to the proposal.


def flow_for(source: FileSource, answers: Answers) -> Flow:
    is_pattern, key = fixed_part(source) != Path(source.path), tuple[str, ...]()
    if answers.next_file == "adds":
        # One path brings each month under one name. A full load knows a repeat by its records instead.
        settings = {"mode": "delta" if is_pattern else "full"}
    elif answers.next_file == "updates":
        # A delta never reads an old file again, which would take back the later ones.
        settings, key = {"mode": "delta", "file_order": "name" if is_pattern else "arrival"}, answers.key
    else:
        source = _numbered(source).model_copy(update={"pick": "latest" if is_pattern else None})
        settings, key = {"mode": "snapshot"}, (source.row_number,)
    flow = whole_flow(answers.name, source, key, answers.on_error or "fail")
    loads = {name: load.model_copy(update=settings) for name, load in flow.loads.items()}
    return flow.model_copy(update={"loads": loads})


def _numbered(source: FileSource) -> FileSource:
    name = "row_no"
    while name in map(str.casefold, source.fields):
        name += "_"
    number = FieldSpec(type="int", label="Row in the file", key_figure=False)
    return source.model_copy(update={"row_number": name, "fields": source.fields | {name: number}})
