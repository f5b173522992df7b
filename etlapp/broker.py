"""kombu's filesystem transport, with messages that appear and are taken in one step."""

import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads


class Channel(filesystem.Channel):
    supports_fanout = False

    def _put(self, queue: str, payload: Any, **_: Any) -> None:
        draft = Path(self.data_folder_out) / f"{time.time_ns()}_{uuid.uuid4()}.{queue}.new"
        draft.write_text(dumps(payload), encoding="utf-8")
        draft.rename(draft.with_suffix(".msg"))

    def _get(self, queue: str) -> Any:
        for path in sorted(Path(self.data_folder_in).glob(f"*.{queue}.msg")):
            try:
                content = path.read_bytes()
                path.unlink()
                return loads(content)
            # Another worker took it, or a power cut emptied it. The sweeper sends lost messages again.
            except (FileNotFoundError, ValueError):
                continue
        raise Empty


class Transport(filesystem.Transport):
    Channel = Channel
    polling_interval = 0.05
