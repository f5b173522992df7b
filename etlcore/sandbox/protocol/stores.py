"""A version of a store as JSON, so that an SQL routine's process can query its files."""

import tempfile
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from etlcore.definitions.targets import Store
from etlcore.fields import Structure
from etlcore.sandbox.scratch import Scratch
from etlcore.storage.files import Storage
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import ChangeLog, StoreState

_PARTS = TypeAdapter(tuple[Path, Store, Structure, StoreState, list[ChangeLog]])


class _LentStorage(Storage):
    """Its files can only be read, so its root, where DuckDB spills, is elsewhere."""

    def __init__(self, lent: Path) -> None:
        super().__init__(lent)
        self._lent, self.root = lent, Path(tempfile.gettempdir())

    def location(self, path: str) -> str:
        return str(self._lent / path)


def reader_content(reader: StoreReader, scratch: Scratch) -> Any:
    """The child cannot open the storage, so it is lent the files of this version."""
    paths = [path for listing in (reader.state, *reader.changes) for path in listing.paths()]
    parts = (
        scratch.lend(reader.storage.root, paths),
        reader.store,
        reader.structure,
        reader.state,
        list(reader.changes),
    )
    return _PARTS.dump_python(parts, mode="json")


def reader_from(content: Any) -> StoreReader:
    root, store, structure, state, changes = _PARTS.validate_python(content)
    return StoreReader(_LentStorage(root), store, structure, state, changes)
