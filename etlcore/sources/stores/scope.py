"""The bounds and the pointer of a load that reads a store. Versions are StoreVersion ids."""

from etlcore.sources.scope import Bounds, Pointer


class StoreBounds(Bounds):
    after: int | None = None  # It reads the change log after this version. None reads the active table.
    version: int  # It reads up to this one.

    @property
    def is_delta(self) -> bool:
        """An init stores `after` as null, and a full load leaves it out."""
        return self.key(lambda bounds: bounds.after) in self.model_fields_set


class StorePointer(Pointer):
    version: int  # The last that was read.
