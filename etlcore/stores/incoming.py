"""The records that deliveries bring, as SQL."""

from collections import defaultdict
from collections.abc import Sequence

from etlcore.fields import POSITION, RECORDMODE, WRITES, Structure
from etlcore.storage import Storage
from etlcore.stores.fold import FIRST_DELIVERED, Writes
from etlcore.stores.layout import PART, ROW
from etlcore.stores.selects import for_each_file, read_files, select_fields
from etlcore.stores.state import Delivery, ResultFile

DELIVERY = "__delivery"  # From 1.
DELIVERED_ORDER = f"{DELIVERY}, {POSITION}, {PART}, {ROW}"


def delivered_writes(deliveries: Sequence[Delivery]) -> list[Writes]:
    return [writes for delivery in deliveries for writes in delivery.writes]


def select_incoming(storage: Storage, structure: Structure, deliveries: Sequence[Delivery]) -> str:
    """Fields, RECORDMODE, WRITES (as Fold counts them), DELIVERY, POSITION, PART and ROW."""
    alike: dict[tuple, list[tuple[ResultFile, int, int, int]]] = defaultdict(list)
    first_writes = FIRST_DELIVERED
    for number, delivery in enumerate(deliveries, 1):
        for index, file in enumerate(delivery.files):
            alike[tuple(file.fields.items()), bool(file.writes)].append((file, first_writes, number, index))
        first_writes += len(delivery.writes)

    def select(entries: list[tuple[ResultFile, int, int, int]]) -> str:
        files, writes, numbers, indexes = zip(*entries, strict=True)
        return f"""
            SELECT {select_fields(files[0].fields, structure)}, {RECORDMODE},
                ({for_each_file(writes)} + {f"file.{WRITES}" if files[0].writes else 0})::INTEGER AS {WRITES},
                {for_each_file(numbers)}::INTEGER AS {DELIVERY}, {POSITION},
                {for_each_file(indexes)}::INTEGER AS {PART}, file.file_row_number::INTEGER AS {ROW}
            FROM {read_files(storage, files)}"""

    return " UNION ALL ".join(map(select, alike.values()))
