"""Starting the simulation of a load, from a page or a command."""

from collections.abc import Iterable
from dataclasses import dataclass

from etlapp.loads.dryruns.samples.kept import require_file_source
from etlapp.loads.jobs import background
from etlapp.loads.models import BackgroundTask
from etlapp.modeling.activation import changes_of, check_changes
from etlapp.modeling.catalog import active_flow
from etlapp.modeling.drafts import read_draft
from etlapp.modeling.kinds import describe
from etlapp.modeling.models import Definition
from etlcore.checks.needs import needs
from etlcore.definitions.flow import Flow, Reference
from etlcore.dryruns.simulation.plans import SAMPLE_LOAD, chain_to, origin_of
from etlcore.errors import LoadlightError, suggestion


@dataclass(frozen=True)
class Settings:
    load: str = ""
    transformation: str = ""  # Simulated by itself, where no load is given.
    records: int | None = None  # None for all.
    package: int | None = None  # Whose steps are kept. None for the first with an error, or else the first.
    is_full: bool = False  # A delta load reads as its init would.
    file: str = ""
    may_substitute: bool = False  # A source without a file is read from an earlier upload or request.


class Simulate(background.Arguments):
    kind = "simulate"

    settings: Settings
    changes: Flow
    drafts: list[str]  # Whose they are, in words.

    def draft_code(self, subject: str) -> Iterable[Flow]:
        return [self.changes]


def start(settings: Settings, user: str) -> BackgroundTask:
    """The background task gets the drafts as they are now."""
    active = active_flow()
    changes, drafts, used = _drafts(active, _subject(active, settings))
    problems = [each for each in check_changes(changes) if not each.is_warning and each.path[:2] in used]
    if problems:
        raise LoadlightError("\n".join(["The draft cannot run while it has errors:", *map(str, problems)]))
    flow = active.overlaid(changes)
    source = flow.ends_of(settings.load)[0] if settings.load else origin_of(flow, settings.transformation)
    if settings.file:
        require_file_source(flow, source)
    arguments = Simulate(settings=settings, changes=changes, drafts=list(map(describe, drafts)))
    return background.start(
        arguments, user, subject=settings.load or f"{SAMPLE_LOAD}{settings.transformation}"
    )


def _subject(active: Flow, settings: Settings) -> Reference:
    if not settings.load:
        return Reference("transformations", settings.transformation)
    drafted = Definition.objects.filter(kind="loads", has_draft=True).values_list("name", flat=True)
    if settings.load not in (known := {*active.loads, *drafted}):
        raise LoadlightError(f'There is no load "{settings.load}".{suggestion(settings.load, known)}')
    return Reference("loads", settings.load)


def _drafts(active: Flow, subject: Reference) -> tuple[Flow, list[Reference], set[Reference]]:
    """The drafts of the subject and of all that it needs, whose they are, and all that it needs."""
    # A connection's password is kept only on activation, so its draft could not log in.
    edited = Definition.objects.filter(has_draft=True).exclude(kind="connections").select_related("active")
    drafts = {definition.reference: definition for definition in edited}
    changes, used, waiting = Flow(), set[Reference](), [subject]
    while waiting:
        reference = waiting.pop()
        if reference in used:
            continue
        used.add(reference)
        if reference in drafts:
            changes = changes.overlaid(changes_of(reference, read_draft(drafts[reference]), active))
        flow = active.overlaid(changes)
        waiting += sorted(needs(flow, reference))
        if reference == subject and subject.kind == "transformations":
            waiting += [Reference("transformations", name) for name in chain_to(flow, subject.name)]
    for reference in sorted(used.intersection(drafts)):
        # A transformation's changes to its target's fields go on top of that target's own draft.
        if reference.kind == "transformations":
            changes = changes.overlaid(
                changes_of(reference, read_draft(drafts[reference]), active.overlaid(changes))
            )
    return changes, sorted(used.intersection(drafts)), used
