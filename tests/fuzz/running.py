"""An input depends only on its target, seed and number, so any finding can be made again."""

import traceback
from random import Random

from etlcore.errors import LoadlightError
from tests.fuzz.targets import TARGETS


def finding(target, seed, number, folder):
    """None, or the input and what it raised. A panic of a Rust library is no Exception."""
    make, take = TARGETS[target]
    data = make(Random(f"{target} {seed} {number}"))
    try:
        take(data, folder)
    except LoadlightError:
        pass
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if "/etl" in frame.filename]
        place = f"{own[-1].filename}:{own[-1].lineno}" if own else "the fuzzer"
        return data, f"{type(error).__name__} at {place}", str(error)[:200]
    return None
