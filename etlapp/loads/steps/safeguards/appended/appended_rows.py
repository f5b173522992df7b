"""A load that overwrites from an append store gets reposted rows where they were first read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest
from etlapp.loads.models.notes import has_note, note_column
from etlapp.loads.steps.safeguards.appended.first_places import FirstPlaces, with_reposted_rows
from etlapp.loads.steps.safeguards.appended.inbound_layer import overwriting_fields
from etlcore.definitions.flow import Flow
from etlcore.fields import RECORDMODE
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.remedies import RELOAD
from etlcore.sources.stores.appended_rows import IS_FETCHED, AppendedRows, Run
from etlcore.sources.stores.reader import records_for
from etlcore.staging.keys import key_texts
from etlcore.storage.batches import gathered
from etlcore.stores.activation.faults import key_text
from etlcore.stores.layout import REQUEST
from etlcore.stores.reader import StoreReader
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import effect_of
from etlcore.transform.keys import copied_fields

OLDER_RECORD_LAST = MessageKind("W", "STACK", 30)


def store_records(
    flow: Flow, load: str, log: MessageLog, store: StoreReader, after: int | None = None
) -> Iterator[pa.Table]:
    """The active table, or the changes that follow the version `after`."""
    effect, changes = effect_of(flow, load), after is not None
    records = partial(records_for, flow.loads[load], effect, store, changes)
    if store.store.type != "append" or not effect.overwrites:
        return records()
    stored = {number for part in store.state.parts for number in part.requests}
    new = stored & {n for part in store.change_parts for n in part.requests} if changes else stored
    requests = LoadRequest.objects.filter(target__kind="stores", target__name=store.structure.name)
    of_files = requests.filter(has_note(lambda notes: notes.file_rows))
    noted = of_files.values_list("pk", note_column(lambda notes: notes.file_rows))
    files = {number: starts for number, starts in noted if number in stored}
    moved = stored & with_reposted_rows(requests)
    if new.isdisjoint({*files, *moved}):
        return records()
    fetched = stored.intersection(requests.filter(activation__lte=after or 0).values_list("pk", flat=True))
    runs, late_runs = (
        {} if new.isdisjoint(moved) else {number: places.runs(number) for number in moved}
        for places in (FirstPlaces(), FirstPlaces(at_latest=True))
    )
    chain = compile_load(flow, load)
    # Other values of a field may still make the same key, unless it is copied.
    copied = [store.structure[name] for name in copied_fields(chain, chain[-1].target.key).values()]
    rows = AppendedRows(store, runs, files, new, fetched, effect.behind_key if effect.accumulates else copied)
    if late_runs != runs:
        _warn_of_unknown_places(flow, load, replace(rows, key=effect.behind_key), late_runs, log)
    if effect.accumulates and fetched and not new.isdisjoint(runs):
        _warn_of_later_rows(flow, load, rows, log)
        rows = AppendedRows(store, runs, files, new, (), ())
    return records(lambda: gathered(each.drop_columns(IS_FETCHED) for each in rows.scan()))


def _warn_of_later_rows(flow: Flow, load: str, reposted: AppendedRows, log: MessageLog) -> None:
    """Where the target also sums, the later rows cannot be sent again."""
    source = reposted.store.structure
    fields = [source[name] for name in overwriting_fields(flow, load)]
    own, overtaken = dict[str, str](), dict[str, str]()
    for rows in reposted.scan() if fields else ():
        rows = rows.filter(pc.or_(rows[IS_FETCHED], pc.less(rows[REQUEST], 0)))
        columns = (reposted.keys_of(rows), key_texts(rows, fields), rows[IS_FETCHED])
        for row, (key, values, is_fetched) in enumerate(zip(*(c.to_pylist() for c in columns), strict=True)):
            if not is_fetched:
                own[key] = values
            if values == own.get(key, values):
                overtaken.pop(key, None)
            else:
                overtaken[key] = key_text(rows.slice(row, 1), [field.name for field in reposted.key])
    if overtaken:
        cause = f"Records that were reposted into {source.name} would overwrite what later records wrote"
        advice = "Read everything to let the later ones win. Setting it green lets the reposted ones win."
        examples = tuple(overtaken.values())[:EXAMPLES]
        log.report(
            Finding(OLDER_RECORD_LAST, cause, len(overtaken), "key", examples, None, advice, (RELOAD,))
        )


def _warn_of_unknown_places(
    flow: Flow, load: str, earliest: AppendedRows, late_runs: Mapping[int, Sequence[Run]], log: MessageLog
) -> None:
    """Only where it matters: a key's last record differs between the earliest and the latest places."""
    source, names = earliest.store.structure, [field.name for field in earliest.key]
    fields = [source[name] for name in overwriting_fields(flow, load)]
    reposted = (rows.filter(pc.less(rows[REQUEST], 0)) for rows in earliest.scan())
    keys = pa.chunked_array([earliest.keys_of(rows) for rows in reposted], pa.string())

    def last_of(appended: AppendedRows) -> dict[str, tuple[str, str]]:
        last = {}
        for every in appended.scan():
            rows = every.filter(pc.is_in(appended.keys_of(every), keys))
            for row, values in enumerate(key_texts(rows, fields).to_pylist()):
                last[key_text(rows.slice(row, 1), names)] = values, rows[RECORDMODE][row].as_py()
        return last

    early, late = (last_of(each) if fields else {} for each in (earliest, replace(earliest, runs=late_runs)))
    if unsure := [key for key, values in early.items() if late.get(key, values) != values]:
        cause = f"It is no longer known whether records reposted into {source.name} are their keys' latest"
        advice = (
            "Housekeeping has removed the packages that would tell. Set the request red, and load the "
            f"present records of these keys into {source.name}. Setting it green lets the other records win."
        )
        log.report(
            Finding(OLDER_RECORD_LAST, cause, len(unsure), "key", tuple(unsure[:EXAMPLES]), None, advice)
        )
