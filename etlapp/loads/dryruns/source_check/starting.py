"""Starting the extractor checker or a source's proposal, from a page or a command."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Annotated, Any, Literal

from pydantic import Field, SerializeAsAny

from etlapp.loads.jobs import background
from etlapp.loads.models import BackgroundTask
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.modeling.catalog import active_flow, find
from etlapp.modeling.drafts import read_draft
from etlapp.modeling.models import Definition
from etlapp.modeling.objects.file_flows import Answers
from etlcore.definitions.base import Spec
from etlcore.definitions.flow import Flow, Reference
from etlcore.definitions.kinds import AnyKind
from etlcore.definitions.loads import Load, Selection
from etlcore.definitions.sources import Source
from etlcore.errors import LoadlightError, suggestion
from etlcore.sources.scope import Pointer

MAX_RECORDS = 1_000_000
MODES = ("full", "init", "delta", "repeat")


class CheckSettings(Spec):
    mode: Literal["full", "init", "delta", "repeat"] = "full"
    selections: dict[str, tuple[Selection, ...]] = {}
    package_size: Annotated[int, Field(ge=1)] = 100
    packages: Annotated[int, Field(ge=1)] = 10
    load: str = ""  # Whose pointer, safety intervals and limits apply.
    pointer: str = ""  # Typed in place of a load's.

    def as_load(self, flow: Flow) -> Load:
        load = flow.loads[self.load] if self.load else Load(transformation=("",))
        return load.model_copy(update={"package_size": self.package_size, "filter": self.selections})


class CheckSource(background.Arguments):
    kind = "check_source"

    source: Annotated[Source, AnyKind]  # Its name is the task's subject.
    is_draft: bool
    settings: CheckSettings
    pointers: list[SerializeAsAny[Pointer]]
    replacements: list[dict[str, Any]] = []

    def draft_code(self, subject: str) -> Iterable[Flow]:
        return [Flow(sources={subject: self.source})]


class ProposeSource(background.Arguments):
    kind = "propose_source"

    source: Annotated[Source, AnyKind]  # Without fields.
    answers: Answers = Answers()
    then: str | None = None  # The button that was pressed, where the file had to be read once more for it.

    def draft_code(self, subject: str) -> Iterable[Flow]:
        return [Flow(sources={"": self.source})]


def loads_of(flow: Flow, source: str) -> list[str]:
    return [name for name in sorted(flow.loads) if flow.ends_of(name)[0] == source]


def flow_with(source: Definition, uses_draft: bool) -> Flow:
    flow = active_flow()
    return flow.overlaid(Flow(sources={source.name: read_draft(source).spec})) if uses_draft else flow


def start(source: Definition, settings: CheckSettings, user: str, uses_draft: bool = False) -> BackgroundTask:
    """The background task gets the source and the pointers as they are now."""
    from etlcore.checks.flow import check_flow
    from etlcore.checks.loads import check_filter

    flow, name = flow_with(source, uses_draft), source.name
    problems = check_flow(flow, only=[Reference("sources", name)])
    if errors := [str(problem) for problem in problems if not problem.is_warning]:
        raise LoadlightError("\n".join(["The source cannot be read while it has errors:", *errors]))
    if settings.package_size * settings.packages > MAX_RECORDS:
        raise LoadlightError(
            f"A check reads up to {MAX_RECORDS:,} records. Ask for fewer or smaller packages."
        )
    settings = settings.model_copy(update={"load": _chosen_load(flow, name, settings)})
    for problem in check_filter((), settings.as_load(flow), flow.structure(name)):
        raise LoadlightError(f"Selection: {problem.text}")
    replacements = []
    if settings.load and settings.mode != "full":
        replacements = positions.replacements(Route.of_load(find("loads", settings.load), flow))
    arguments = CheckSource(
        source=flow.sources[name],
        is_draft=uses_draft and source.has_draft,
        settings=settings,
        pointers=_pointers(flow, name, settings),
        replacements=list(map(asdict, replacements)),
    )
    return background.start(arguments, user, subject=name)


def _chosen_load(flow: Flow, source: str, settings: CheckSettings) -> str:
    loads = loads_of(flow, source)
    if settings.load and settings.load not in loads:
        raise LoadlightError(f'No load "{settings.load}" reads {source}.{suggestion(settings.load, loads)}')
    deltas = [name for name in loads if flow.loads[name].mode == "delta"]
    is_obvious = len(deltas) == 1 and settings.mode != "full"
    return settings.load or (deltas[0] if is_obvious else "")


def _pointers(flow: Flow, name: str, settings: CheckSettings) -> list[Pointer]:
    source = flow.sources[name]
    if settings.mode != "full" and not source.kind.reads_files and not source.delta:
        raise LoadlightError(f'{name} has no delta, so its only mode is "full".')
    if settings.mode in ("full", "init"):
        return []
    if settings.pointer:
        return [_typed_pointer(flow, name, settings.pointer)]
    if not settings.load:
        raise LoadlightError(f"A {settings.mode} starts from a pointer. Choose a load, or give the pointer.")
    moves = positions.moves_in_force(Route.of_load(find("loads", settings.load), flow))
    values = positions.values(moves, flow, name)
    if len(values) < (2 if settings.mode == "repeat" else 1):
        lack = "has run no delta that could be repeated" if values else "has no pointer yet"
        raise LoadlightError(f'{settings.load} {lack}. Check the mode "init", or give a pointer.')
    return values if source.kind.reads_files else values[-2:]


def _typed_pointer(flow: Flow, name: str, text: str) -> Pointer:
    from etlcore.fields import FieldType
    from etlcore.sources.generic_delta import GenericPointer, label
    from etlcore.transform.filters import bound

    delta = flow.delta_of(name)
    if delta is None or delta.type == "trigger":
        raise LoadlightError(
            "Only a delta by date, timestamp or number takes a typed pointer. Choose a load."
        )
    try:
        value = bound(
            text, FieldType("dec", 38, 9) if delta.type == "number" else FieldType(delta.type)
        ).as_py()
    except LoadlightError:
        example = {"date": "2024-03-02", "timestamp": "2024-03-02 14:30:00", "number": "1000"}[delta.type]
        raise LoadlightError(f'The pointer "{text}" is no {delta.type}. Write it as {example}.') from None
    written = format(value, "f").rstrip("0").rstrip(".") if delta.type == "number" else value.isoformat()
    shown = written if delta.type == "number" else label(value)
    return GenericPointer(type=delta.type, field=delta.field.casefold(), value=written, label=shown)
