"""Filling the built-in stores when a home is set up."""

from uuid import uuid4

import pyarrow as pa

from etlapp.loads import warehouse
from etlapp.loads.locking import exclusive
from etlapp.modeling.activation import activate_flow
from etlcore.columns import counting
from etlcore.fields import POSITION, RECORD, RECORDMODE
from etlcore.reference.tables import REFERENCE_FLOW, shipped_rows
from etlcore.stores.activation import activate
from etlcore.stores.results import write_result
from etlcore.stores.state import Delivery


def install_reference_tables() -> None:
    with exclusive():
        activate_flow(REFERENCE_FLOW, "Loadlight", builtin=True)
        stores = warehouse.present()
        for name in REFERENCE_FLOW.stores:
            rows = shipped_rows(name)
            if rows.num_rows and not stores.versions(name).exists():
                _fill(stores, name, rows)


def _fill(stores: warehouse.Snapshots, name: str, rows: pa.Table) -> None:
    snapshot, folder = stores[name], f"shipped/{uuid4().hex}"
    order = counting(rows.num_rows, 1)
    for column, values in {RECORDMODE: pa.repeat("", len(order)), RECORD: order, POSITION: order}.items():
        rows = rows.append_column(column, values)
    file = write_result(
        snapshot.storage, f"{folder}/{name}.parquet", snapshot.store, snapshot.structure, rows
    )
    fields = [field for field in snapshot.structure.names if field not in snapshot.structure.key]
    activated = activate(snapshot, [Delivery(0, [file], [dict.fromkeys(fields, "overwrite")])], folder)
    warehouse.add_version(name, activated, based_on=stores)
