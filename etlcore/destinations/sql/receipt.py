"""What is kept of a publication into a table. Importing this is quick."""

from etlcore.destinations.receipts import Receipt, rows_written


class SqlReceipt(Receipt):
    deleted: int = 0
    altered: list[str] = []  # The statements that made the table hold the fields.


def arrival(receipt: Receipt) -> str:
    own = SqlReceipt.of(receipt)
    first = f", after removing {own.deleted:,}" if own.deleted else ""
    altered = f" The table was altered first: {'; '.join(own.altered)};" if own.altered else ""
    return f"{rows_written(own)}{first}.{altered}"
