"""The nodes of a request's tree and its groups of messages, each level in a fixed number of queries."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from django.db.models import Case, Count, Min, QuerySet, Sum, When

from etlapp.loads.models import DataPackage, Light, LoadMessage, LoadRequest, Phase, State
from etlapp.loads.requests.finding.lights import TAKEN_OUT
from etlapp.loads.requests.journal import IN_ORDER
from etlapp.ui.templatetags.words import step_title

GRAVEST_FIRST = Case(When(type="E", then=0), When(type="W", then=1), default=2)
_SEVERITY = ["green", "yellow", "red"]


@dataclass
class Node:
    key: str
    label: str
    tone: str
    word: str = ""
    note: str = ""
    duration: timedelta | None = None
    records_in: int | None = None
    records_out: int | None = None
    messages: Counter[str] = field(default_factory=Counter)  # By type.
    package: int | None = None  # Below it lie that package's steps,
    query: dict[str, Any] = field(default_factory=dict)  # or the messages that this selects.
    version: str = ""  # Changes when what lies below it does.
    is_first_problem: bool = False

    @property
    def query_string(self) -> str:
        return urlencode(self.query)

    @property
    def message_counts(self) -> list[tuple[str, int]]:
        return [(kind, self.messages[kind]) for kind in "EWI" if self.messages[kind]]


def first_problem(messages: QuerySet[LoadMessage], is_held: bool = False) -> LoadMessage | None:
    """The first error, unless a warning holds the request. A package's comes before the verdict on it."""
    problems = messages.filter(type__in=["E", "W"]).select_related("package")
    return problems.order_by("-type" if is_held else "type", *IN_ORDER).first()


def _tone_of(messages: Counter[str]) -> str:
    return "red" if messages["E"] else "yellow" if messages["W"] else "green"


def _by_type(rows: QuerySet[Any], key: str, count: Any) -> defaultdict[Any, Counter[str]]:
    counts: defaultdict[Any, Counter[str]] = defaultdict(Counter)
    for value, message_type, total in rows.values_list(key, "type").annotate(total=count):
        counts[value][message_type] = total
    return counts


def phase_nodes(run: LoadRequest, problem: LoadMessage | None) -> tuple[Node, Node]:
    """What comes before the packages, and what after."""
    counts = _by_type(run.message_counts.filter(package=None), "phase", Sum("count"))
    extraction = Node("extraction", "Extraction", *_extraction_status(run, counts[Phase.EXTRACTION]))
    extraction.records_out = run.read
    extraction.duration = _span(run.extraction_started_at, run.extraction_ended_at)
    publication = Node("publication", "Publication", *_publication_status(run, counts[Phase.PUBLICATION]))
    if run.light != Light.YELLOW:
        publication.duration = _span(run.publication_started_at, run.publication_ended_at)
    if run.state == State.PUBLISHED and not run.is_loadless_repair:
        publication.records_in = run.written
    for node in (extraction, publication):
        node.messages, node.query = counts[node.key], {"phase": node.key}
        node.version = str(node.messages.total())
        node.is_first_problem = problem is not None and problem.phase == node.key
    return extraction, publication


def _span(start: datetime | None, end: datetime | None) -> timedelta | None:
    return end - start if start and end else None


def _extraction_status(run: LoadRequest, messages: Counter[str]) -> tuple[str, str]:
    if run.is_extracted or messages["E"]:
        return _tone_of(messages), ""
    if run.state == State.RUNNING:
        return "running", ""
    return "neutral", "Queued" if run.is_open else "Stopped"


def _publication_status(run: LoadRequest, messages: Counter[str]) -> tuple[str, str]:
    if run.state in TAKEN_OUT:
        return run.state, ""
    if run.light == Light.RED:
        return ("red", "") if messages["E"] else ("neutral", "Not run")
    if run.light == Light.GREEN:
        return ("green", "") if run.state == State.PUBLISHED else ("neutral", "Pending")
    if run.light == Light.YELLOW:
        return "yellow", run.get_state_display()
    is_next = run.is_extracted and run.packages_ended == run.package_count
    return ("running", "") if is_next else ("neutral", "Pending")


def package_nodes(run: LoadRequest, packages: list[DataPackage], problem: LoadMessage | None) -> list[Node]:
    counts = _by_type(run.message_counts.filter(package__in=packages), "package", Sum("count"))
    return [
        Node(
            f"package-{package.number}",
            f"Package {package.number:,}",
            *_package_status(package),
            duration=_span(package.started_at, package.ended_at),
            records_in=package.read,
            records_out=package.written if package.has_ended else None,
            messages=counts[package.pk],
            package=package.number,
            version=f"{package.pk}-{package.state}-{counts[package.pk].total()}",
            is_first_problem=problem is not None and problem.package_id == package.pk,
        )
        for package in packages
    ]


def _package_status(package: DataPackage) -> tuple[str, str]:
    if package.state in (DataPackage.State.STAGED, DataPackage.State.SKIPPED):
        return "neutral", package.get_state_display()
    return package.light, ""


def step_nodes(package: DataPackage) -> tuple[list[Node], int]:
    """Its steps, and how many of its messages were only counted."""
    counts = _by_type(package.messages.all(), "step", Count("pk"))
    sent = _by_type(package.message_counts.all(), "package", Sum("count"))[package.pk]
    unkept = sent - sum(counts.values(), Counter())
    has_two_transformations = len({step["transformation"] for step in package.steps} - {"", None}) > 1
    nodes: dict[int | None, Node] = {}
    for index, step in enumerate(package.steps):
        nodes[index] = Node(
            f"package-{package.number}-step-{index}",
            step_title(step["name"]),
            *_step_status(package, counts[index], unkept),
            note=step["transformation"] if has_two_transformations else "",
            duration=timedelta(seconds=step["seconds"]),
            records_in=step["records_in"],
            records_out=step["records_out"],
        )
    if counts[None]:
        nodes[None] = Node(
            f"package-{package.number}-rest", "Whole package", *_step_status(package, counts[None], Counter())
        )
    problem = first_problem(package.messages.all())
    for key, node in nodes.items():
        node.messages = counts[key]
        node.query = {"package__number": package.number, "step": "" if key is None else key}
        node.is_first_problem = problem is not None and problem.step == key
    return list(nodes.values()), unkept.total()


def _step_status(package: DataPackage, messages: Counter[str], unkept: Counter[str]) -> tuple[str, str]:
    tone = _tone_of(messages)
    if tone == "green" and _tone_of(unkept) != "green":
        return "neutral", "Ran"  # Messages that were not kept may be this step's.
    # A load may tolerate rejected records, and then a step is no worse than its package.
    return min(tone, package.light if package.light in _SEVERITY else tone, key=_SEVERITY.index), ""


def message_groups(run: LoadRequest) -> list[dict[str, Any]]:
    """One for each type, id and number, with its exact count and a sample text. Errors come first."""
    columns = ("type", "message_id", "number")
    totals = {row[:3]: row[3] for row in run.message_counts.values_list(*columns).annotate(Sum("count"))}
    firsts = run.messages.values(*columns).annotate(first=Min("pk")).values("first")
    samples = LoadMessage.objects.filter(pk__in=firsts).values_list(*columns, "text")
    texts = {row[:3]: row[3] for row in samples}
    return [
        dict(zip(columns, kind, strict=True), total=totals[kind], text=texts.get(kind))
        for kind in sorted(totals, key=lambda kind: ("EWI".index(kind[0]), kind))
    ]
