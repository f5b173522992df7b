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
from etlcore.stores.activation.faults import NO_RESOURCES, STORE_CHANGED, WRONG_MODE, fault
from etlcore.stores.activation.fold import MODES
from etlcore.stores.activation.standard import activate_standard
from etlcore.stores.activation.validity import check_intervals
from etlcore.stores.checks import loss_in_retyping
from etlcore.stores.parts import PartWriter
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Activated, ChangeLog, Delivery, Part, StoreState


def activate(snapshot: StoreReader, deliveries: Sequence[Delivery], folder: str) -> Activated:
    """Applies the deliveries in the given order, as one activation. Raises MessageError."""
    deliveries = [replace(each, files=[file for file in each.files if file.rows]) for each in deliveries]
    deliveries = [delivery for delivery in deliveries if delivery.files]
    if not deliveries:
        return Activated(state=snapshot.state)
    for delivery in deliveries:
        _check_fields(snapshot, delivery)
        _check_modes(snapshot, delivery)
    activate_kind = {"standard": _standard, "append": _append, "cube": _cube}[snapshot.store.type]
    try:
        return activate_kind(snapshot, deliveries, folder)
    except (duckdb.IOException, OSError) as error:
        if is_out_of_memory(error) or is_disk_full(error):
            raise  # Said alike for every kind of job.
        text = (
            f"the activation stopped. {str(error).splitlines()[0]} "
            "Check the free disk space and the storage folder, then restart the request."
        )
        raise fault(NO_RESOURCES, snapshot.structure, text) from error


def _standard(snapshot: StoreReader, deliveries: Sequence[Delivery], folder: str) -> Activated:
    storage, structure = snapshot.storage, snapshot.structure
    writer = PartWriter(storage, structure, folder, ranged=structure.key)
    with connect(storage) as database:
        activated = activate_standard(database, writer, snapshot.state, deliveries)
        if snapshot.store.valid_from and activated.changes.parts:
            check_intervals(database, storage, snapshot.store, structure, activated)
    return activated


def _append(snapshot: StoreReader, deliveries: Sequence[Delivery], folder: str) -> Activated:
    writer = PartWriter(snapshot.storage, snapshot.structure, folder, ranged=snapshot.structure.key)
    added = [part for delivery in deliveries for part in appended_parts(writer, delivery)]
    return _extended(writer, snapshot.state, added, None)


def _cube(snapshot: StoreReader, deliveries: Sequence[Delivery], folder: str) -> Activated:
    writer = PartWriter(snapshot.storage, snapshot.structure, folder, ranged=snapshot.structure.names)
    with connect(snapshot.storage) as database:
        added = [part for delivery in deliveries for part in added_parts(database, writer, delivery)]
    check_totals(snapshot.storage, snapshot.structure, [*snapshot.state.parts, *added])
    return _extended(writer, snapshot.state, added, CUBE_MODE)


def _extended(writer: PartWriter, state: StoreState, added: list[Part], mode: str | None) -> Activated:
    changes = ChangeLog(parts=added)
    parts = compacted(writer, [*state.parts, *added], mode)
    return Activated(state=StoreState(parts=parts), changes=changes, new=changes.rows)


def _check_fields(snapshot: StoreReader, delivery: Delivery) -> None:
    """A store without data may change freely, even while a request for it is held."""
    structure = snapshot.structure
    for name, written_as in {field for file in delivery.files for field in file.fields.items()}:
        field = structure.find(name)
        if field is None or loss_in_retyping(FieldType.parse(written_as), field.type):
            text = (
                f"request {delivery.request} was loaded when field {name} was {written_as}, but it is now "
                f"{field.type if field else 'gone'}. Run the load again on the current definitions."
            )
            raise fault(STORE_CHANGED, structure, text, name)


def _check_modes(snapshot: StoreReader, delivery: Delivery) -> None:
    allowed = set(MODES) - ({"D"} if snapshot.store.type == "cube" else set())
    if wrong := {mode for file in delivery.files for mode in file.modes} - allowed:
        text = (
            f'request {delivery.request} has records of mode "{min(wrong)}", which a store of type '
            f"{snapshot.store.type} cannot take. Run the load again on the current definitions."
        )
        raise fault(WRONG_MODE, snapshot.structure, text, value=min(wrong))
