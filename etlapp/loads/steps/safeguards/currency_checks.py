"""SAP's TCURX lists only currencies without two decimals, so a shipped row that stays can shift wrongly."""

import pyarrow.parquet as pq

from etlapp.loads import warehouse
from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.outputs import in_target
from etlcore.formulas.reference.tables import shipped_rows
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.remedies import Action
from etlcore.stores.layout import column_name
from etlcore.stores.state import Output

SHIPPED_CURRENCIES_STAY = MessageKind("W", "CURRENCY", 1)


def check_currency_extract(request: LoadRequest, output: Output, log: MessageLog) -> None:
    """Asks once for each load. One that brings only a few currencies is taken to add them."""
    if request.target.name != "TCURX" or not request.load_id:
        return
    if in_target(request).filter(load=request.load, written__gt=0).exists():
        return
    storage, delivered = warehouse.storage(), set[str]()
    for file in output.files:
        delivered.update(
            pq.read_table(file.path, columns=[column_name("CURRKEY")], filesystem=storage.filesystem)[
                0
            ].to_pylist()
        )
    shipped, stored = shipped_rows("TCURX").to_pylist(), warehouse.present()["TCURX"].read().to_pylist()
    absent = [row for row in shipped if row["CURRKEY"] not in delivered]
    staying = [row for row in absent if row in stored]
    if not staying or len(absent) * 2 > len(shipped):
        return
    currencies = [row["CURRKEY"] for row in staying]
    cause = "TCURX would keep shipped currencies that this extract lacks"
    advice = (
        "In its system they have two decimals, but CURRENCY_SHIFT would shift them. Green keeps the rows."
    )
    examples = tuple(f"{row['CURRKEY']} with {row['CURRDEC']} decimals" for row in staying[:EXAMPLES])
    remedy = Action(
        f"Remove {', '.join(currencies)} from TCURX", "remove_currencies", {"currencies": currencies}
    )
    log.report(
        Finding(SHIPPED_CURRENCIES_STAY, cause, len(staying), "row", examples, None, advice, (remedy,))
    )
