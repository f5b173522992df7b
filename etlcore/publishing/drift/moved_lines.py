"""A file has no key, so only the target's keys can suggest that one of its lines has moved."""

from collections.abc import Sequence
from itertools import combinations

from etlcore.fields import POSITION, RECORDMODE, Field, Structure
from etlcore.publishing.repeats.contents import is_dated
from etlcore.publishing.repeats.periods import has_period, is_named_as_time
from etlcore.publishing.snapshot_deletions import make_table
from etlcore.storage.duckdb_connection import Database, quote, quote_all
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values

_TINY = 3  # So few keys say nothing by the share of them that comes again.
_NEARLY_ALL = 0.8  # A few documents may be split over several centres.


def select_changed_keys(database: Database, target: Structure, versions: Sequence[str], now: str) -> str:
    """The keys of a file's earlier versions in whose place a new key stands. Empty if there are none."""
    found = []
    for number, before in enumerate(versions):
        if changed := _select_changed(database, target, before, now):
            make_table(database, f"changed_{number}", changed)
            found.append(f"FROM changed_{number}")
    return " UNION ".join(found)


def _select_changed(database: Database, target: Structure, before: str, now: str) -> str:
    """An old key and its new one agree in some fields, and these tell the lines of each version apart."""
    key = [target[name] for name in target.key]
    same_key = same_values(key, "own", "other")
    size = make_table(database, "earlier", f"SELECT {quote_all(target.key)} FROM ({before})")
    gone = make_table(database, "gone", f"FROM earlier AS own ANTI JOIN ({now}) AS other ON {same_key}")
    is_repeated = 2 * gone <= size
    if not gone or not (is_repeated or size <= _TINY):
        return ""
    later = f"SELECT DISTINCT {quote_all(target.key)} FROM ({now})"
    if not make_table(database, "new", f"FROM ({later}) AS own ANTI JOIN earlier AS other ON {same_key}"):
        return ""
    times, found = {field for field in key if _is_time(database, field)}, []
    # All the parts of a long key would be too many.
    for part in (part for n in {1, len(key) - 2, len(key) - 1} - {0} for part in combinations(key, n)):
        # For another day or period, the same line is usually the next of a series.
        is_series = not times <= set(part)
        moved = f"FROM gone AS own SEMI JOIN new AS other ON {same_values(part, 'own', 'other')}"
        if (is_repeated or not is_series) and database.sql(f"{moved} LIMIT 1").fetchall():
            share = f"SELECT count(DISTINCT hash({quote_all([each.name for each in part])})) / count(*) FROM"
            shares = (database.sql(f"{share} {each}").fetchall()[0][0] for each in ("earlier", f"({later})"))
            if all(each == 1 or (each > _NEARLY_ALL and not is_series) for each in shares):
                found.append(moved)
    return " UNION ".join(found)


def _is_time(database: Database, field: Field) -> bool:
    some = database.sql(f"SELECT {quote(field.name)}::VARCHAR FROM gone LIMIT 100").fetchall()
    texts = {field.name: [text for (text,) in some]}
    return is_dated([field]) or is_named_as_time(field.name) or has_period(texts)


def select_shifted(
    database: Database,
    target: Structure,
    identity: Sequence[str],
    before: str,
    now: str,
    starts: Sequence[int],
    corrected: int,
) -> str:
    """The rows of spread records that come again and overwrite none of them. Empty if there are none.

    `identity` has the key fields that a record's rows share, and `starts` the first position of each file of
    `now`. A record's rows are those of the `corrected` request if it has some there, or else its latest.
    """
    key, record = quote_all(target.key), quote_all(identity)
    same_key, same_record = (
        same_values([target[name] for name in names], "own", "other") for names in (target.key, identity)
    )
    file = f"len(list_filter({list(starts)}::BIGINT[], lambda at_: at_ <= {POSITION}))"
    read = f"SELECT {key}, {POSITION}, {file} AS __file FROM ({now}) WHERE {RECORDMODE} <> 'X'"
    make_table(
        database,
        "read",
        f"SELECT *, __file = max(__file) OVER (PARTITION BY {record}) AS __is_last FROM ({read})",
    )
    earlier = f"""
        SELECT {key}, (0, {REQUEST} = {corrected}, {REQUEST}) AS __version FROM ({before})
        UNION ALL SELECT {key}, (1, true, __file) FROM read WHERE NOT __is_last"""
    make_table(database, "earlier", earlier)
    last = "(FROM read WHERE __is_last)"
    overwriting = f"SELECT DISTINCT {record} FROM {last} AS own SEMI JOIN earlier AS other ON {same_key}"
    overwritten = make_table(database, "overwriting", overwriting)
    # Values that several records of a file share name none of them.
    single = f"SELECT {record} FROM {last} GROUP BY ALL HAVING min({POSITION}) = max({POSITION})"
    shifted = f"""
        SELECT own.* FROM earlier AS own SEMI JOIN ({single}) AS other ON {same_record}
        ANTI JOIN overwriting AS other ON {same_record}
        QUALIFY __version = max(__version) OVER (PARTITION BY {record})"""
    if not make_table(database, "shifted", shifted):
        return ""
    counting = f"SELECT count(DISTINCT hash({record})) FROM"
    beside = f"{counting} earlier SEMI JOIN shifted USING (__version)"
    [(count, of)] = database.sql(f"SELECT ({counting} shifted), ({beside})").fetchall()
    is_next_plan = count > max(1, overwritten) and 2 * count > of
    return "" if is_next_plan else f"SELECT DISTINCT {key} FROM shifted"
