"""Suggests a key, and checks the one that a person has chosen. Only a person knows if it lasts."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text, quoted
from etlcore.fields import LINE, Field, Structure
from etlcore.staging.hints import hint_of

MAX_KEY_FIELDS = 6


def suggested_key(structure: Structure, records: pa.Table) -> tuple[str, ...]:
    """A field that is named like a code and is unique, or else the fewest leading fields that are.

    Fields that look like figures or descriptions end the search: they tell rows apart only by chance.
    """
    if not records.num_rows:
        return ()
    leading: list[str] = []
    for field in structure.fields[:MAX_KEY_FIELDS]:
        if not _may_be_key(field, records, is_first=not leading):
            break
        leading.append(field.name)
    named = [each.name for each in structure if hint_of(each.name) == "code" and _may_be_key(each, records)]
    candidates = [*([name] for name in named[:1]), *(leading[:count] for count in range(1, len(leading) + 1))]
    return next((tuple(key) for key in candidates if not _shared(records, key).num_rows), ())


def fault_of_key(key: Sequence[str], records: pa.Table) -> str:
    """`records` are typed and have LINE, as 07 and 7 are one key in a number field."""
    if not key or not (shared := _shared(records, key)).num_rows:
        return ""
    first = shared.sort_by(f"{LINE}_min").slice(0, 1)
    values = ", ".join(f"{name} {quoted(as_text(first[name])[0].as_py())}" for name in key)
    lost = pc.sum(shared[f"{LINE}_count"]).as_py() - shared.num_rows
    return (
        f"Lines {first[f'{LINE}_min'][0]} and {first[f'{LINE}_max'][0]} both have {values}, so this key "
        f"would lose {lost:,} of {records.num_rows:,} rows. Tick more fields, or give another answer."
    )


def _may_be_key(field: Field, records: pa.Table, is_first: bool = False) -> bool:
    cells = as_text(records[field.name])
    if field.type.is_number or field.type.kind == "bool" or pc.any(pc.equal(cells, "")).as_py():
        return False
    is_named = hint_of(field.name) in ("code", "label", "date")
    return is_first or is_named or not pc.any(pc.match_substring(cells, " ")).as_py()


def _shared(records: pa.Table, key: Sequence[str]) -> pa.Table:
    groups = records.group_by(list(key)).aggregate([(LINE, "count"), (LINE, "min"), (LINE, "max")])
    return groups.filter(pc.greater(groups[f"{LINE}_count"], 1))
