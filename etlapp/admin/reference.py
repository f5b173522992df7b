"""Filling the built-in stores when a home is set up."""

from uuid import uuid4

import pyarrow as pa

from etlapp.loads import warehouse
from etlapp.loads.locking import exclusive
from etlapp.modeling.activation import activate_flow
from etlcore.columns import counting
from etlcore.fields import POSITION, RECORD, RECORDMODE
from etlcore.formulas.reference.tables import REFERENCE_FLOW, shipped_rows
from etlcore.stores.activation.next_version import activate
from etlcore.stores.activation.results import write_result
from etlcore.stores.state import Activated, Output


def install_reference_tables() -> None:
    activate_flow(REFERENCE_FLOW, "Loadlight", builtin=True)
    stores = warehouse.present()
    empty = {name: shipped_rows(name) for name in REFERENCE_FLOW.stores if not stores.versions(name).exists()}
    filled = {name: _filled(stores, name, rows) for name, rows in empty.items() if rows.num_rows}
    with exclusive():
        for name, activated in filled.items():
            warehouse.add_version(name, activated, based_on=stores)


def _filled(stores: warehouse.StoreReaders, name: str, rows: pa.Table) -> Activated:
    reader, folder = stores[name], f"shipped/{uuid4().hex}"
    order = counting(rows.num_rows, 1)
    for column, values in {RECORDMODE: pa.repeat("", len(order)), RECORD: order, POSITION: order}.items():
        rows = rows.append_column(column, values)
    file = write_result(reader.storage, f"{folder}/{name}.parquet", reader.store, reader.structure, rows)
    fields = [field for field in reader.structure.names if field not in reader.structure.key]
    return activate(reader, [Output(0, [file], [dict.fromkeys(fields, "overwrite")])], folder)
