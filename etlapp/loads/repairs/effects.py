"""What it does to a target when earlier requests stand for other rows than before."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from etlapp.loads.contributions.kept import kept_before
from etlapp.loads.models import LoadRequest, StackEntry
from etlapp.loads.models.requests import HAS_ARRIVED, REPOST
from etlapp.loads.repairs.history import Standing, place_of_rows, standing_of
from etlapp.loads.repairs.records import ExpiredError, require_own_rows
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import deletion_writer, rows_writer
from etlapp.loads.steps.safeguards.keys.key_history import KeyReader, same_targets
from etlapp.loads.warehouse import present, storage
from etlcore.definitions.identity import place_of
from etlcore.errors import LoadlightError
from etlcore.fields import FieldType
from etlcore.publishing.contributions.shapes import Shape, keeps_contributions
from etlcore.publishing.keys.written import select_keys
from etlcore.publishing.repairs.replay import History, Replay
from etlcore.publishing.snapshot_deletions import first_keys, make_table
from etlcore.storage.duckdb_connection import Database, connect, quote_all
from etlcore.stores.checks import loss_in_retyping
from etlcore.stores.state import ChangeLog, Edit, Output, TableFile
from etlcore.transform.writes import written_fields


@dataclass
class Repaired:
    output: Output
    rewritten: Mapping[int, Standing] = field(default_factory=dict)
    vanished: list[object] = field(default_factory=list)  # Deletions that DELETE_FLAG() only flags.
    replaced: list[object] = field(default_factory=list)
    removed: Sequence[TableFile] | None = None


def as_edit(context: RunContext, rewritten: Mapping[int, Standing], own: Output | None = None) -> Repaired:
    """For an append store or a cube."""
    earlier = [each.outputs[0] for _, each in sorted(rewritten.items()) if each.outputs]
    edit = Edit(sorted(rewritten), earlier) if rewritten else None
    return Repaired(replace(own or Output(context.number, [], []), edit=edit), rewritten)


class Replaying:
    """For a standard store or a table with a key."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._reader = context, KeyReader(context)
        self._target, self._is_store = self._reader.target, context.target_name in context.flow.stores
        arrived = LoadRequest.objects.filter(
            HAS_ARRIVED, target__in=same_targets(context), pk__lt=context.number
        )
        self.requests = [
            each
            for each in arrived.select_related("target", "activation").order_by("pk")
            if self._is_here(each)
        ]
        self._standings = {each.pk: standing_of(each) for each in self.requests}

    def repaired(
        self,
        keys: str,
        rewritten: Mapping[int, Standing],
        fields: Collection[str],
        own: Output | None = None,
        exact_from: int | None = None,
        flags: bool = False,
    ) -> Repaired:
        """Writes these `fields` of the rows with these `keys`. `own` has the repair's own rows.

        From the request `exact_from` on, a change log will not do for expired results.
        """
        context, write = self._context, rows_writer(self._context, f"repaired-{self._context.number}")
        with connect(storage()) as database:
            make_table(database, "keys", f"SELECT DISTINCT {quote_all(self._target.key)} FROM ({keys})")
            replay = Replay(database, storage(), self._target)
            stored = present()[context.target_name].select(database) if self._is_store else None
            if exact_from is not None and stored:
                replay.make("before", self._history(database, {}, None, exact_from))
                if replay.differing("before", stored):
                    examples = "; ".join(first_keys(database, "differing", self._target))
                    raise LoadlightError(
                        f"The kept requests do not explain these rows of {context.target_name}, so it is "
                        f"not known what they would be: {examples}. Load the right rows instead."
                    )
            replay.make("after", self._history(database, rewritten, own, exact_from))
            names = [name for name in self._target.names if name in self._target.key or name in fields]
            files = list(map(write, replay.rows("after", names, stored)))
            delete = deletion_writer(context, f"vanished-{context.number}") if flags else write
            deletions: list[object] = [delete(rows).content() for rows in replay.deletions("after", stored)]
        output = Output(context.number, files, [dict.fromkeys(names, "overwrite")])
        return Repaired(output, rewritten, *((deletions, []) if flags else ([], deletions)))

    def fields_of(self, requests: Collection[LoadRequest]) -> set[str]:
        return {name for each in requests for name in self._reader.fields_of(each)}

    def _is_here(self, request: LoadRequest) -> bool:
        """A destination may have named another table then."""
        return (
            self._is_store
            or place_of(self._reader.flow_of(request.plan_id), request.target.name) == self._reader.place
        )

    def _history(
        self,
        database: Database,
        rewritten: Mapping[int, Standing],
        own: Output | None,
        exact_from: int | None,
    ) -> History:
        history, expired = History(), []
        for request in self.requests:
            outputs = (rewritten.get(request.pk) or self._standings[request.pk]).outputs
            if outputs is None or not all(map(self._is_readable, outputs)):
                expired.append(request)
            else:
                history.outputs += [replace(each, request=place_of_rows(request)) for each in outputs]
        history.outputs = sorted([*history.outputs, *filter(None, [own])], key=lambda each: each.request)
        reposts = [each.pk for each in self.requests if each.mode == REPOST]
        entries = StackEntry.objects.filter(taken_by__in=reposts).order_by()
        history.origins = list(entries.values_list("taken_by", "sequence", "request", "position"))
        for request in expired:
            self._add_log(
                database, history, request, is_exact=exact_from is not None and request.pk >= exact_from
            )
        self._add_contributions(history)
        return history

    def _add_log(self, database: Database, history: History, request: LoadRequest, is_exact: bool) -> None:
        require_own_rows(request, self._standings[request.pk])
        activation = request.activation
        if (
            not is_exact
            and activation
            and activation.changes is not None
            and activation.requests.count() == 1
        ):
            ways = written_fields(self._reader.flow_of(request.plan_id), request.load_name)
            writes = {name: how for each in ways for name, how in each.items()}
            history.logs.append((request.pk, ChangeLog.model_validate(activation.changes).parts, writes))
            return
        written = self._reader.written(request)
        if written is None or make_table(
            database, "met", select_keys(storage(), self._target, [written], among="keys")
        ):
            raise ExpiredError(
                f"Request {request.pk} has written some of the same rows, and its results have expired."
            )

    def _add_contributions(self, history: History) -> None:
        for last in {each.load_id: each for each in self.requests if each.load_id}.values():
            if keeps_contributions(flow := self._reader.flow_of(last.plan_id), last.load_name):
                layout = replace(Shape(flow, last.load_name).layout, target=self._target)
                if (kept := kept_before(Route.of(last), self._context.number)) and kept.fits(layout):
                    history.contributions.append((layout, kept.segments))

    def _is_readable(self, output: Output) -> bool:
        """A store that holds data can only grow, but a destination's fields can change in any way."""

        def fits(name: str, kind: str) -> bool:
            field = self._target.find(name)
            return field is not None and not loss_in_retyping(FieldType.parse(kind), field.type)

        return self._is_store or all(fits(*each) for file in output.files for each in file.fields.items())
