"""Arrow's flags as NumPy takes them."""

import numpy as np
import pyarrow as pa


def mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def where(flags: pa.Array) -> list[int]:
    return np.flatnonzero(mask(flags)).tolist()
