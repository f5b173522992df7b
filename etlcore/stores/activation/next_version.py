"""Turns one version of a store into the next. Writes new files, and changes or deletes none."""

from collections.abc import Sequence
from dataclasses import replace

import duckdb

from etlcore.fields import FieldType
from etlcore.shortages import is_disk_full, is_out_of_memory
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.activation.append import appended_parts
from etlcore.stores.activation.compaction import compacted
from etlcore.stores.activation.cube import CUBE_MODE, added_parts, check_totals
from etlcore.stores.activation.edits import edited
from etlcore.stores.activation.faults import NO_RESOURCES, STORE_CHANGED, WRONG_MODE, fault
from etlcore.stores.activation.fold import MODES
from etlcore.stores.activation.standard import activate_standard
from etlcore.stores.activation.validity import check_intervals
from etlcore.stores.checks import loss_in_retyping
from etlcore.stores.parts import PartWriter
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Activated, ChangeLog, Output, Part, StoreState


def activate(reader: StoreReader, outputs: Sequence[Output], folder: str) -> Activated:
    """Applies the outputs in the given order, as one activation. Raises MessageError."""
    outputs = [replace(each, files=[file for file in each.files if file.rows]) for each in outputs]
    outputs = [output for output in outputs if output.files or output.edit]
    if not outputs:
        return Activated(state=reader.state)
    for output in outputs:
        _check_fields(reader, output)
        _check_modes(reader, output)
    activate_kind = {"standard": _standard, "append": _append, "cube": _cube}[reader.store.type]
    try:
        if not any(output.edit for output in outputs):
            return activate_kind(reader, outputs, folder)
        steps = []
        for output in outputs:
            step = edited(reader, output, folder) if output.edit else activate_kind(reader, [output], folder)
            steps.append(step)
            reader = replace(reader, state=step.state)
        return joined(steps)
    except (duckdb.IOException, OSError) as error:
        if is_out_of_memory(error) or is_disk_full(error):
            raise  # Said alike for every kind of job.
        text = (
            f"the activation stopped. {str(error).splitlines()[0]} "
            "Check the free disk space and the storage folder, then restart the request."
        )
        raise fault(NO_RESOURCES, reader.structure, text) from error


def joined(steps: Sequence[Activated]) -> Activated:
    """Activations that follow each other, as one."""
    return Activated(
        state=steps[-1].state,
        changes=ChangeLog(parts=tuple(part for step in steps for part in step.changes.parts)),
        new=sum(step.new for step in steps),
        changed=sum(step.changed for step in steps),
        deleted=sum(step.deleted for step in steps),
        is_edit=any(step.is_edit for step in steps),
    )


def _standard(reader: StoreReader, outputs: Sequence[Output], folder: str) -> Activated:
    storage, structure = reader.storage, reader.structure
    writer = PartWriter(storage, structure, folder, ranged=structure.key)
    with connect(storage) as database:
        activated = activate_standard(database, writer, reader.state, outputs)
        if reader.store.valid_from and activated.changes.parts:
            check_intervals(database, storage, reader.store, structure, activated)
    return activated


def _append(reader: StoreReader, outputs: Sequence[Output], folder: str) -> Activated:
    writer = PartWriter(reader.storage, reader.structure, folder, ranged=reader.structure.key)
    added = [part for output in outputs for part in appended_parts(writer, output)]
    return _extended(writer, reader.state, added, None)


def _cube(reader: StoreReader, outputs: Sequence[Output], folder: str) -> Activated:
    writer = PartWriter(reader.storage, reader.structure, folder, ranged=reader.structure.names)
    with connect(reader.storage) as database:
        added = [part for output in outputs for part in added_parts(database, writer, output)]
    check_totals(reader.storage, reader.structure, [*reader.state.parts, *added])
    return _extended(writer, reader.state, added, CUBE_MODE)


def _extended(writer: PartWriter, state: StoreState, added: list[Part], mode: str | None) -> Activated:
    changes = ChangeLog(parts=added)
    parts = compacted(writer, [*state.parts, *added], mode)
    return Activated(state=StoreState(parts=parts), changes=changes, new=changes.rows)


def _check_fields(reader: StoreReader, output: Output) -> None:
    """A store without data may change freely, even while a request for it is held."""
    structure = reader.structure
    for name, written_as in {field for file in output.files for field in file.fields.items()}:
        field = structure.find(name)
        if field is None or loss_in_retyping(FieldType.parse(written_as), field.type):
            text = (
                f"request {output.request} was loaded when field {name} was {written_as}, but it is now "
                f"{field.type if field else 'gone'}. Run the load again on the current definitions."
            )
            raise fault(STORE_CHANGED, structure, text, name)


def _check_modes(reader: StoreReader, output: Output) -> None:
    allowed = set(MODES) - ({"D"} if reader.store.type == "cube" else set())
    if wrong := {mode for file in output.files for mode in file.modes} - allowed:
        text = (
            f'request {output.request} has records of mode "{min(wrong)}", which a store of type '
            f"{reader.store.type} cannot take. Run the load again on the current definitions."
        )
        raise fault(WRONG_MODE, reader.structure, text, value=min(wrong))
