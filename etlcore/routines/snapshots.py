"""A version of a store as JSON, so that an SQL routine's process can query its files."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from etlcore.definitions.targets import Store
from etlcore.fields import Structure
from etlcore.storage import Storage
from etlcore.stores.snapshot import StoreSnapshot
from etlcore.stores.state import ChangeLog, StoreState

_PARTS = TypeAdapter(tuple[Path, Store, Structure, StoreState, list[ChangeLog]])


def snapshot_content(snapshot: StoreSnapshot) -> Any:
    parts = (
        snapshot.storage.root.absolute(),
        snapshot.store,
        snapshot.structure,
        snapshot.state,
        list(snapshot.changes),
    )
    return _PARTS.dump_python(parts, mode="json")


def snapshot_from(content: Any) -> StoreSnapshot:
    root, store, structure, state, changes = _PARTS.validate_python(content)
    return StoreSnapshot(Storage(root), store, structure, state, changes)
