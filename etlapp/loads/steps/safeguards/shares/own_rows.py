"""Which rows of a target are a load's share, by its filter and by the code that may drop records."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest, State
from etlapp.loads.steps.context import Run, RunContext
from etlapp.loads.warehouse import present, storage
from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import PACKAGE_ROUTINES
from etlcore.fields import RECORDMODE
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.storage.duckdb_connection import connect, quote_all, stream
from etlcore.stores.layout import REQUEST
from etlcore.stores.parts import scan_file, scan_parts, write_table
from etlcore.stores.selects import same_values
from etlcore.stores.state import TableFile
from etlcore.transform.compiled import compile_load
from etlcore.transform.filters import FieldFilter
from etlcore.transform.keys import copied_fields, key_source_fields
from etlcore.transform.writes import written_fields

_CODE = ""  # Stands for the routines and skipping rules among the conditions, which go by source field.


class Share:
    """That of a request's load. Each method compares it with another load into the same target."""

    def __init__(self, run: Run) -> None:
        self._run, self._flow, self._load = run, run.flow, run.load_name

    def is_clear(self, flow: Flow, load: str) -> bool:
        """Whether that load's rows meet this one's conditions, or else show that they do not."""
        return not self._unmet(flow, load)

    def overlaps(self, flow: Flow, load: str) -> bool:
        """From one source: whether no record can move to that load without its row showing it."""
        added = _conditions(flow, load).items()
        fixed = {*key_source_fields(self._flow, self._load), *self._shown(flow, load)}
        is_wider = all(name in fixed or self._own.get(name) == lines for name, lines in added)
        return is_wider or self.is_clear(flow, load)

    def conflicts(self, flow: Flow, load: str) -> bool:
        """Whether it has another condition in place of one that the rows do not show."""
        return not self._unmet(flow, load).isdisjoint(_conditions(flow, load))

    def outside(self, context: RunContext, other: LoadRequest, written: Sequence[Written]) -> Written:
        """The keys that requests like `other` wrote, and whose rows do not pass the filter."""
        flow, target = other.plan.flow, self._flow.structure(self._run.target_name)
        names, files = {name: name for name in target.key}, list[TableFile]()
        shown = self._shown(flow, other.load_name)
        failing = (
            list(self._failing(shown) if shown else self._failing_as_sent(other, written)) if written else []
        )
        if not failing:
            return Written(other.pk, names)
        key = replace(target, fields=tuple(target[name] for name in target.key))
        sql = f"""SELECT {quote_all(target.key)}, {REQUEST}, '' AS {RECORDMODE}
            FROM ({select_keys(storage(), target, written)}) AS theirs
            SEMI JOIN failing ON {same_values(key.fields, "theirs", "failing")} WHERE {IS_THERE}"""
        with connect(storage()) as database:
            database.register("failing", pa.concat_tables(failing))
            for rows in stream(database, sql):
                path = context.path(f"outside-{uuid4().hex}", ".parquet")
                files.append(TableFile.model_validate(write_table(storage(), path, key, rows, ())))
        return Written(other.pk, names, key_files=files)

    def _failing(self, shown: dict[str, str]) -> Iterator[pa.Table]:
        store = present()[self._run.target_name]
        fields = [field for field in store.structure if field.name in {*store.structure.key, *shown.values()}]
        return self._failing_among(scan_parts(storage(), store.state.parts, fields), shown)

    def _failing_as_sent(self, other: LoadRequest, written: Sequence[Written]) -> Iterator[pa.Table]:
        """A table's rows are not at hand, but the results that were sent there are, until they expire."""
        flow, target = other.plan.flow, self._flow.structure(self._run.target_name)
        then = flow.structure(other.target.name)
        same = {each.name for each in target if each.name in then.names and then[each.name].type == each.type}
        sent = same & {
            name for writes in written_fields(flow, other.load_name) for name in (*writes, *then.key)
        }
        shown = {name: stored for name, stored in self._copied.items() if stored in sent}
        if not shown or not sent >= set(target.key):
            return iter(())
        files = (file for each in written for file in each.rows if set(file.fields) >= sent)
        fields = [target[name] for name in {*target.key, *shown.values()}]
        return self._failing_among(
            (rows for file in files for rows in scan_file(storage(), file, fields)), shown
        )

    def _failing_among(self, tables: Iterable[pa.Table], shown: dict[str, str]) -> Iterator[pa.Table]:
        run = self._run
        source, key = self._flow.structure(run.source_name), self._flow.structure(run.target_name).key
        lines = {source[name].name: each for name, each in run.settings.filter.items()}
        filters = {stored: FieldFilter(source[name].type, lines[name]) for name, stored in shown.items()}
        for rows in tables:
            passes = reduce(pc.and_, (each.passes(rows[name]) for name, each in filters.items()))
            if keys := rows.select(key).filter(pc.invert(passes)):
                yield keys

    def _unmet(self, flow: Flow, load: str) -> set[str]:
        theirs = _conditions(flow, load)
        return {name for name, lines in self._own.items() if theirs.get(name) != lines} - {
            *self._shown(flow, load)
        }

    def _shown(self, flow: Flow, load: str) -> dict[str, str]:
        written = {name for writes in written_fields(flow, load) for name in writes}
        written.update(self._flow.structure(self._run.target_name).key)
        return {name: stored for name, stored in self._stored.items() if stored in written}

    @cached_property
    def _own(self) -> dict[str, object]:
        return _conditions(self._flow, self._load)

    @cached_property
    def _stored(self) -> dict[str, str]:
        """The filter's fields that a standard store holds as they are, with their names there."""
        run = self._run
        unseen = LoadRequest.objects.filter(target=run.target_id, state=State.LOADED).exclude(
            load=run.load_id
        )
        if getattr(self._flow.stores.get(run.target_name), "type", "") != "standard" or unseen.exists():
            return {}
        return self._copied

    @cached_property
    def _copied(self) -> dict[str, str]:
        chain = compile_load(self._flow, self._load)
        source, target = chain[0].source, chain[-1].target
        return {
            name: stored
            for stored, name in copied_fields(chain, target.names).items()
            if name in self._own
            and (
                source[name].type == target[stored].type
                or source[name].type.kind == target[stored].type.kind == "char"
            )
        }


def _conditions(flow: Flow, load: str) -> dict[str, object]:
    chain = compile_load(flow, load)
    found: dict[str, object] = {
        chain[0].source[name].name: lines for name, lines in flow.loads[load].filter.items() if lines
    }
    code = [each for rules in chain for kind in PACKAGE_ROUTINES if (each := getattr(rules.spec, kind))]
    texts = (rule.spec.formula or rule.spec.routine or "" for rules in chain for rule in rules)
    code += [text for text in texts if "SKIP_RECORD(" in text.upper() or "SkipRecord" in text]
    return found | {_CODE: code} if code else found
