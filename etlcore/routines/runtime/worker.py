from typing import Any, Protocol

import pyarrow as pa


class Worker(Protocol):
    """Whom a routine's helpers ask for the plan and for rows of stores."""

    def ask(
        self, about: str, table: pa.Table | None = None, **header: Any
    ) -> tuple[dict[str, Any], pa.Table]: ...
