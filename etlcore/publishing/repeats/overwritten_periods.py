"""Whether a delivery looks like the next period of a store's rows, rather than like changes to them."""

import re
from dataclasses import dataclass

from etlcore.fields import Field
from etlcore.messages import EXAMPLES
from etlcore.publishing.repeats.periods import has_period, is_named_as_time
from etlcore.staging.hints import hint_of
from etlcore.storage.duckdb_connection import connect, quote
from etlcore.stores.activation.faults import key_text
from etlcore.stores.activation.incoming import select_incoming
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output

_LEAST_KEYS = 2
_NEARLY_ALL = 0.8
_SEEN_ROWS = 100
# Such a date says how fresh a row is, and not which period its amounts belong to.
_STATE = re.compile(r"(?i)valid|g(ü|ue?)ltig|effective|updat|chang|modif|(ä|ae)nder|last|as.?of|aedat")


@dataclass(frozen=True)
class OverwrittenPeriod:
    field: str
    count: int
    examples: tuple[str, ...]


def overwritten_period(store: StoreReader, now: Output) -> OverwrittenPeriod | None:
    """Nearly all keys of the smaller side meet, all but a few in another period, most with other amounts."""
    target = store.structure
    others = [field for field in target if field.name not in target.key]
    if not (amounts := [field for field in others if _is_amount(field)]):
        return None

    def differs(field: Field) -> str:
        return f"old.{quote(field.name)} IS DISTINCT FROM new.{quote(field.name)}"

    with connect(store.storage) as database:
        stored, arriving = store.select(database), select_incoming(store.storage, target, [now])
        seen = database.sql(f"FROM ({arriving}) LIMIT {_SEEN_ROWS}").to_arrow_table()
        times = [
            field
            for field in others
            if field not in amounts and _is_time(field, [str(each) for each in seen[field.name].to_pylist()])
        ]
        if not times:
            return None
        same_key = same_values((target[name] for name in target.key), "old", "new")
        pairs = f"({stored}) AS old JOIN ({arriving}) AS new ON {same_key}"
        smaller, met, other_amounts, *other_times = database.sql(f"""
            SELECT least((SELECT count(*) FROM ({stored})), (SELECT count(*) FROM ({arriving}))), count(*),
                count_if({" OR ".join(map(differs, amounts))}),
                {", ".join(f"count_if({differs(field)})" for field in times)}
            FROM {pairs}""").fetchall()[0]
        if met < max(_LEAST_KEYS, _NEARLY_ALL * smaller) or 2 * other_amounts < met:
            return None
        for field, count in zip(times, other_times, strict=True):
            if count >= _NEARLY_ALL * met:
                name, keys = quote(field.name), ", ".join(f"new.{quote(each)}" for each in target.key)
                rows = database.sql(f"""
                    SELECT {keys}, concat(old.{name}, ' would become ', new.{name}) AS __change
                    FROM {pairs} WHERE {differs(field)} ORDER BY ALL LIMIT {EXAMPLES}""").to_arrow_table()
                changes = enumerate(rows["__change"].to_pylist())
                examples = (f"{key_text(rows.slice(row, 1), target.key)}: {text}" for row, text in changes)
                return OverwrittenPeriod(field.name, int(count), tuple(examples))
    return None


def _is_amount(field: Field) -> bool:
    """A price list does update its rows."""
    hint = hint_of(field.name)
    if field.type.kind == "int":
        return hint in ("amount", "quantity", "count")
    return field.type.kind in ("dec", "float") and hint != "price"


def _is_time(field: Field, texts: list[str]) -> bool:
    is_time = field.type.kind == "date" or is_named_as_time(field.name) or has_period({field.name: texts})
    return is_time and not _STATE.search(field.name)
