"""Where a routine returns no RECORD, a full load's changed records are run again to find their old rows."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.steps.staged import staged_rows
from etlcore.columns import counting
from etlcore.fields import Structure
from etlcore.staging.keys import key_texts
from etlcore.storage.duckdb_connection import Database, quote_all
from etlcore.stores.selects import same_values

_CHANGED = """
    SELECT DISTINCT place FROM texts JOIN present
    ON md5_number(texts.maker) = present.maker AND md5_number(texts.state) <> present.state ORDER BY place
"""


def retraced_rows(
    context: RunContext, database: Database, record: Sequence[str], earlier: Iterable[LoadRequest]
) -> Iterator[pa.Table]:
    """Those keys of the table `unwritten` that these requests made of records which have changed since."""
    request = context.request
    source, target = map(request.plan.flow.structure, (request.source_name, request.target.name))
    same_key = same_values((target[name] for name in target.key), "unwritten", "old")
    select = f"SELECT {quote_all(target.key)} FROM unwritten SEMI JOIN old ON {same_key}"
    database.execute("CREATE TEMP TABLE present (maker UHUGEINT, state UHUGEINT)")
    for staged in filter(len, staged_rows(request)):
        database.register("texts", _texts(staged, source, record))
        database.execute("INSERT INTO present SELECT md5_number(maker), md5_number(state) FROM texts")
    for other in earlier:
        then = other.plan.flow.structure(other.source_name)
        if not (other.has_files and set(record) <= set(then.names)):
            continue
        with Trials.of(context, other) as trials:
            for staged in filter(len, staged_rows(other)):
                database.register("texts", _texts(staged, then, record))
                changed = staged.take(database.sql(_CHANGED).to_arrow_table()["place"])
                rows = trials.rows(other.plan.flow, changed) if changed else None
                if rows and set(target.key) <= set(rows.column_names):
                    database.register("old", rows.select(target.key))
                    yield database.sql(select).to_arrow_table()


def _texts(staged: pa.Table, source: Structure, record: Sequence[str]) -> pa.Table:
    makers, states = key_texts(staged, [source[name] for name in record]), key_texts(staged, source.fields)
    return pa.table({"place": counting(len(staged), 0), "maker": makers, "state": states})
