"""Which requests of a load that only overwrites were the last to write some key. Importing this is slow."""

import duckdb
from django.db.models import Q, QuerySet

from etlapp.loads.models import LoadRequest
from etlapp.loads.outdated.answers import Answers
from etlapp.loads.steps.safeguards.keys.key_history import KeyReader
from etlapp.loads.warehouse import storage
from etlcore.publishing.keys.written import select_keys
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.layout import REQUEST

_QUESTION = "last writers"
# Housekeeping gathers the keys of several requests in the files of the latest.
_HOLDS_OTHERS_KEYS = Q(has_files=False, key_files__0__isnull=False)


def last_writers(
    green: QuerySet[LoadRequest], requests: QuerySet[LoadRequest], last: int, answers: Answers
) -> list[int] | None:
    """Among the requests up to the number `last`. None if their files cannot be read."""
    known_up_to, known = answers.get_so_far(_QUESTION, green)
    if known_up_to == last:
        return known
    is_wanted = Q(pk__gt=known_up_to) | Q(pk__in=known or ()) | _HOLDS_OTHERS_KEYS
    wanted = requests.filter(is_wanted, pk__lte=last).select_related("target").order_by("pk")
    reader = KeyReader(green.get(pk=last))
    try:
        history = {request.pk: reader.written(request) for request in wanted.iterator()}
        keys = select_keys(storage(), reader.target, filter(None, history.values()))
        with connect(storage()) as database:
            writers = {
                number for (number,) in database.sql(f"SELECT DISTINCT {REQUEST} FROM ({keys})").fetchall()
            }
    except (OSError, duckdb.IOException):
        return None
    found = sorted(writers | {number for number, written in history.items() if written is None})
    answers.note_so_far(_QUESTION, green, last, found)
    return found
