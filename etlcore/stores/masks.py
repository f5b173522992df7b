"""One bit for each row of a part, set once the row is superseded. An activation writes one file of them."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from etlcore.storage.files import Storage
from etlcore.stores.state import Part


def read_masks(storage: Storage, parts: Iterable[Part]) -> dict[str, bytes]:
    """The bits by the path of their part, first row in the highest bit."""
    current = {part.path: part.mask for part in parts if part.mask}
    masks = {}
    for mask_path in set(current.values()):
        table = storage.read_arrow(mask_path)
        for path, bits in zip(table["part"].to_pylist(), table["bits"], strict=True):
            if current.get(path) == mask_path:
                masks[path] = bits.as_py()
    return masks


def write_masks(storage: Storage, path: str, superseded: Mapping[str, np.ndarray]) -> None:
    bits = [np.packbits(rows).tobytes() for rows in superseded.values()]
    storage.write_arrow(path, pa.table({"part": list(superseded), "bits": pa.array(bits, pa.large_binary())}))


def superseded_rows(part: Part, masks: Mapping[str, bytes]) -> np.ndarray:
    if not part.mask:
        return np.zeros(part.rows, bool)
    return np.unpackbits(np.frombuffer(masks[part.path], np.uint8), count=part.rows).view(bool)
