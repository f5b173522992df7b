"""Which requests of a load have written some key that no later one has written or deleted."""

from etlapp.loads.repairs.covering import shares
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.keys.key_history import KeyReader
from etlapp.loads.warehouse import storage
from etlcore.publishing.keys.written import select_keys
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.layout import REQUEST


def last_writers(context: RunContext) -> set[int]:
    """With those whose keys are not known. A rebuild from their records takes no key from them."""
    reader = KeyReader(context)
    history = {share.request.pk: reader.written(share.request) for share in shares(context)}
    keys = select_keys(storage(), reader.target, filter(None, history.values()))
    with connect(storage()) as database:
        found = database.sql(f"SELECT DISTINCT {REQUEST} FROM ({keys})").fetchall()
    return {number for (number,) in found} | {number for number, keys in history.items() if keys is None}
