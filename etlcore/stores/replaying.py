"""An earlier version of a store, made again from its change log."""

from dataclasses import replace

import pyarrow.compute as pc

from etlcore.columns import counting
from etlcore.fields import POSITION, RECORD, RECORDMODE
from etlcore.stores.activation.fold import replaced
from etlcore.stores.activation.next_version import activate
from etlcore.stores.activation.results import write_result
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Output, ResultFile, StoreState


def replayed(store: StoreReader, folder: str) -> StoreState:
    """What its `changes` make of an empty store. An append store's must not have taken rows out."""
    if store.store.type != "standard":
        return StoreState(parts=tuple(store.change_parts))
    files, structure = list[ResultFile](), store.structure
    for images in store.scan_changes():
        if not (rows := images.filter(pc.not_equal(images[RECORDMODE], "X"))):
            continue
        rows = replaced(rows, RECORDMODE, pc.if_else(pc.equal(rows[RECORDMODE], "R"), "D", ""))
        places = counting(rows.num_rows, sum(file.rows for file in files) + 1)
        rows = rows.append_column(RECORD, places).append_column(POSITION, places)
        path = f"{folder}/images-{len(files)}.parquet"
        files.append(write_result(store.storage, path, store.store, structure, rows))
    output = Output(0, files, [dict.fromkeys(structure.names, "overwrite")])
    return activate(replace(store, state=StoreState(), changes=()), [output], folder).state
