"""Which of a target's rows are one load's."""

from collections.abc import Sequence

from etlcore.fields import Structure
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.publishing.snapshot_deletions import History
from etlcore.storage.files import Storage
from etlcore.stores.layout import REQUEST
from etlcore.stores.selects import same_values


def select_owned(
    storage: Storage, target: Structure, own: Sequence[History], rivals: Sequence[Written], among: str = ""
) -> str:
    """The keys that the load has written and no rival has delivered since, each with its last REQUEST."""
    requests = [written for history in own for written in history.requests]
    since = min((history.since for history in own), default=0)
    same_key = same_values((target[name] for name in target.key), "own", "rival")
    return f"""
        SELECT own.* FROM ({select_keys(storage, target, requests, among=among)}) AS own
        ANTI JOIN ({select_keys(storage, target, rivals, among=among)}) AS rival
            ON {same_key} AND rival.{IS_THERE} AND rival.{REQUEST} > own.{REQUEST}
        WHERE own.{IS_THERE} AND own.{REQUEST} >= {since}"""
