"""What outputs would do to their target, found by really activating them into a scratch folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from etlcore.definitions.targets import Store
from etlcore.fields import RECORDMODE, Structure
from etlcore.storage.duckdb_connection import connect, quote_all
from etlcore.storage.files import Storage
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.activation.next_version import activate
from etlcore.stores.browsing import browse
from etlcore.stores.reader import StoreReader
from etlcore.stores.state import Output, StoreState


@dataclass(frozen=True)
class Movement:
    """One key figure's total in one currency or unit. The numbers are exact, and written for people."""

    field: str
    unit: str
    before: str
    change: str
    after: str
    moves: bool


@dataclass(frozen=True)
class Forecast:
    kind: str  # The store's type or, for a destination, "upserted" or "appended".
    new: int
    changed: int
    deleted: int
    movements: list[Movement]


@dataclass(frozen=True)
class Trial:
    before: StoreReader
    after: StoreReader
    forecast: Forecast


def into_store(store: StoreReader, ahead: Sequence[Output], own: Sequence[Output], folder: str) -> Forecast:
    return tried_on(store, ahead, own, folder).forecast


def tried_on(store: StoreReader, ahead: Sequence[Output], own: Sequence[Output], folder: str) -> Trial:
    before = replace(store, state=activate(store, ahead, folder).state, changes=())
    activated = activate(before, own, folder)
    after = replace(store, state=activated.state, changes=[activated.changes])
    counts = activated.new, activated.changed, activated.deleted
    if store.store.type == "cube":
        counts = _changed_totals(before, after)
    return Trial(before, after, Forecast(store.store.type, *counts, _movements(before, after)))


def into_destination(storage: Storage, structure: Structure, own: Sequence[Output], folder: str) -> Forecast:
    """What is out there is unknown, so `new` and `deleted` count the rows and the deletions sent."""
    stand_in = Store(type="standard" if structure.key else "append", key=structure.key, fields={})
    sent = into_store(StoreReader(storage, stand_in, structure, StoreState()), [], own, folder)
    if not structure.key:
        return replace(sent, kind="appended")
    return replace(sent, kind="upserted", deleted=_deleted_keys(storage, structure, own))


def _deleted_keys(storage: Storage, structure: Structure, outputs: Sequence[Output]) -> int:
    if not any(output.files for output in outputs):
        return 0
    records = f"({select_incoming(storage, structure, outputs)}) WHERE {RECORDMODE} IN ('D', 'R')"
    with connect(storage) as database:
        sql = f"SELECT count(*) FROM (SELECT DISTINCT {quote_all(structure.key)} FROM {records})"
        return database.execute(sql).fetchall()[0][0]


def _changed_totals(before: StoreReader, after: StoreReader) -> tuple[int, int, int]:
    """A cube only adds rows to its files. People see totals by key, which appear, move, or come to zero."""
    with connect(before.storage) as database:
        old, new, key = before.select(database), after.select(database), quote_all(before.structure.key)
        sql = f"""
            WITH earlier AS ({old}), later AS ({new}) SELECT
                (SELECT count(*) FROM (SELECT {key} FROM later EXCEPT SELECT {key} FROM earlier)),
                (SELECT count(*) FROM (SELECT * FROM later EXCEPT SELECT * FROM earlier)),
                (SELECT count(*) FROM (SELECT {key} FROM earlier EXCEPT SELECT {key} FROM later))"""
        [(appeared, differing, vanished)] = database.execute(sql).fetchall()
    return appeared, differing - appeared, vanished


def _movements(before: StoreReader, after: StoreReader) -> list[Movement]:
    """For the currencies and units that the change touches."""
    earlier, later = _totals(before), _totals(after)
    movements = []
    for total in browse(after, changes=True, limit=0).totals:
        place, zero = (total.field, total.unit), total.value - total.value  # type: ignore[operator]
        change = _written(total.value, "+") if total.value else _written(zero)
        ends = _written(earlier.get(place, zero)), _written(later.get(place, zero))
        movements.append(Movement(*place, ends[0], change, ends[1], moves=bool(total.value)))
    return movements


def _totals(store: StoreReader) -> dict[tuple[str, str], Decimal | float]:
    return {(total.field, total.unit): total.value for total in browse(store, limit=0).totals}


def _written(number: Decimal | float, sign: str = "") -> str:
    return format(number, f"{sign},f" if isinstance(number, Decimal) else f"{sign},")
