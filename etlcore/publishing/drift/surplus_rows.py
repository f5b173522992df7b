"""Rows that a record made together with others, of which a later record has overwritten only some."""

from collections.abc import Collection, Sequence

from etlcore.fields import POSITION, RECORDMODE, Structure
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.storage.duckdb_connection import quote_all
from etlcore.storage.files import Storage
from etlcore.stores.activation.incoming import OUTPUT, select_incoming
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values
from etlcore.stores.state import Output, ResultFile


def select_surplus(
    storage: Storage,
    target: Structure,
    identity: Sequence[str],
    history: Sequence[Written],
    owned: str,
    unspread: Collection[int],
) -> str:
    """Those of the `owned` keys, after the last request of `history`.

    Where only a request's keys are left, those that agree in `identity` count as the rows of one record.
    So they do for the `unspread` requests, which have read each row as a record of its own.
    """
    key, whole = (
        quote_all(target.key),
        [each for each in history if each.rows and each.request not in unspread],
    )
    files = ([file for file in each.rows if isinstance(file, ResultFile)] for each in whole)
    incoming = select_incoming(storage, target, [Output(0, each, []) for each in files])
    made = f"""
        SELECT {key}, {[each.request for each in whole]}[{OUTPUT}] AS {REQUEST},
            {POSITION}::HUGEINT AS __record FROM ({incoming}) WHERE {RECORDMODE} <> 'X'"""
    if identity:
        expired = select_keys(
            storage, target, (each for each in history if not each.rows or each.request in unspread)
        )
        made += f"""
            UNION ALL SELECT {key}, {REQUEST}, hash({quote_all(identity)}) FROM ({expired})
            WHERE {IS_THERE}"""
    same_key = same_values((target[name] for name in target.key), "owned", "surplus")
    return f"""
        WITH made AS (
            SELECT *, ({REQUEST}, __record) < max(({REQUEST}, __record)) OVER keys AS __is_overwritten,
                max({REQUEST}) OVER keys = {history[-1].request} AS __is_written_now
            FROM ({made}) WINDOW keys AS (PARTITION BY {key})
        ), surplus AS (
            FROM made QUALIFY NOT __is_overwritten
                AND bool_or(__is_overwritten AND __is_written_now) OVER (PARTITION BY {REQUEST}, __record)
        )
        FROM ({owned}) AS owned SEMI JOIN surplus ON {same_key}"""
