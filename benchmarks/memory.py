import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

SAMPLE_SECONDS = 0.1
_SAMPLES_TO_A_SEARCH = 5  # Finding a process's descendants means listing all processes.


@contextmanager
def peak_memory(pid: int) -> Iterator[list[int]]:
    """The resident bytes of a process and all its descendants, summed. Shared pages count once for each."""
    peak, is_over, root = [0], threading.Event(), psutil.Process(pid)

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while not is_over.is_set():
                family = [root, *root.children(recursive=True)]
                for _ in range(_SAMPLES_TO_A_SEARCH):
                    peak[0] = max(peak[0], sum(map(_resident, family)))
                    is_over.wait(SAMPLE_SECONDS)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        is_over.set()
        watcher.join()


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0
