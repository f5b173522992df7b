"""Reading a flow file, and activating its objects or listing every problem with its line."""

import glob
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from etlapp.modeling.activation import Activation, activate_flow, check_changes
from etlapp.modeling.flowfiles.exporting import FORMAT
from etlapp.modeling.flowfiles.locating import line_of
from etlapp.modeling.flowfiles.nodes import Finding, Node, UnreadableError, parse
from etlapp.modeling.flowfiles.schema import Objects, read_objects
from etlapp.modeling.paths import PATH_KEYS, local, path_in, setting_for
from etlcore.definitions.database_urls import relative_to
from etlcore.definitions.flow import Flow, Reference
from etlcore.destinations.files.paths import anchored
from etlcore.errors import DefinitionError, LoadlightError, Problem

MAX_BYTES = 20_000_000


class FlowFileError(LoadlightError):
    def __init__(self, path: Path, findings: Iterable[Finding]) -> None:
        self.findings = sorted(set(findings), key=lambda found: (found.line is None, found.line, found.text))
        count = sum(not finding.is_warning for finding in self.findings)
        summary = f"Nothing was applied: {count:,} problem{'' if count == 1 else 's'}."
        super().__init__("\n".join([*(_worded(path, finding) for finding in self.findings), summary]))


@dataclass(frozen=True)
class Applied:
    activation: Activation
    warnings: list[str]  # Each with its place in the file.


@dataclass(frozen=True)
class FlowFile:
    """Read, but not yet checked against what is active."""

    flow: Flow  # With absolute paths.
    objects: Objects  # As they are written.
    findings: list[Finding]
    root: Node
    lines: list[str]

    @classmethod
    def parse(cls, text: str, folder: Path, replaced: Mapping[Reference, str] = {}) -> "FlowFile":
        """Relative paths start in `folder`. `replaced` gives objects other paths. Raises UnreadableError."""
        root, findings = parse(text)
        objects = read_objects(_top_level(root, findings))
        _localise_paths(objects, replaced)
        flow = _with_absolute_paths(objects.flow, folder.resolve())
        return cls(flow, objects, findings, root, text.split("\n"))

    def located(self, problems: Iterable[Problem]) -> list[Finding]:
        return [_finding(problem, line_of(problem, self.root, self.lines), self.flow) for problem in problems]

    def faults_of_form(self) -> list[Finding]:
        """Empty if every object could be read. If not, all other problems that can be told are listed too."""
        if not (self.findings or self.objects.problems):
            return []
        further = [problem for problem in check_changes(self.flow) if _stands_alone(problem, self.objects)]
        return self.findings + self.located(self.objects.problems + further)


def apply_file(path: Path, user: str) -> Applied:
    try:
        file = FlowFile.parse(_read_text(path), path.absolute().parent)
    except UnreadableError as error:
        raise FlowFileError(path, [error.finding]) from error
    if faults := file.faults_of_form():
        raise FlowFileError(path, faults)
    try:
        activation = activate_flow(file.flow, user)
    except DefinitionError as error:
        raise FlowFileError(path, file.located(error.problems)) from error
    return Applied(activation, [_worded(path, finding) for finding in file.located(activation.warnings)])


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UnreadableError(None, f"{error.strerror}. Give the path of a flow file.") from error
    return decoded(data)


def decoded(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise UnreadableError(None, f"A flow file has at most {MAX_BYTES:,} bytes. Split it into several.")
    try:
        # YAML has JSON's encodings. Guessing among more of them would garble some valid UTF-8 without a word.
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableError(line, "This line is not UTF-8. Save the file in that encoding.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _top_level(root: Node, findings: list[Finding]) -> dict[str, Node]:
    if not isinstance(root.value, dict):
        raise UnreadableError(
            root.line, f'A flow file starts with "format: {FORMAT}", and then has keys such as "sources:".'
        )
    written = root.value.get("format")
    if written is None:
        findings.append(Finding(root.line, f'"format" is missing. Start the file with "format: {FORMAT}".'))
    elif written.value != str(FORMAT):
        raise UnreadableError(
            written.line,
            f'This version reads only "format: {FORMAT}". A later format needs a later Loadlight.',
        )
    return {key: node for key, node in root.value.items() if key != "format"}


def _localise_paths(objects: Objects, replaced: Mapping[Reference, str]) -> None:
    """Fills in the placeholders that an export has written for the home and the allowed folders."""
    for kind in PATH_KEYS:
        specs = dict(getattr(objects.flow, kind))
        for name, spec in specs.items():
            if written := path_in(kind, vars(spec)):
                try:
                    path = local(kind, replaced.get(Reference(kind, name), written))
                except LoadlightError as error:
                    objects.problems.append(Problem((kind, name, PATH_KEYS[kind]), str(error)))
                    continue
                specs[name] = spec.model_copy(update=setting_for(kind, vars(spec), path))
        objects.flow = objects.flow.model_copy(update={kind: specs})


def _with_absolute_paths(flow: Flow, folder: Path) -> Flow:
    base = Path(glob.escape(str(folder)))  # Only the part that the file gives may be a pattern.
    sources = {
        name: source.model_copy(update={"path": os.path.normpath(base / os.path.expanduser(source.path))})  # noqa: PTH111
        for name, source in flow.sources.items()
        if source.path
    }
    connections = {
        name: connection.model_copy(update={"url": relative_to(connection.url, folder)})
        for name, connection in flow.connections.items()
    }
    destinations = {
        name: destination.model_copy(update={"path": anchored(destination.path, folder)})
        for name, destination in flow.destinations.items()
        if destination.path
    }
    return flow.overlaid(Flow(sources=sources, connections=connections, destinations=destinations))


def _stands_alone(problem: Problem, objects: Objects) -> bool:
    """False for what may only follow from an object or a rule having been left out."""
    text = problem.text.casefold()
    return not problem.is_warning and not any(
        problem.path[: len(path)] == path
        or (len(path) == 2 and f'"{path[1]}"'.casefold() in text)
        or (
            len(path) > 2
            and problem.path[:2] == path[:2]
            and not problem.line
            and str(path[-1]).casefold() in text
        )
        for path in objects.left_out
    )


def _finding(problem: Problem, line: int | None, flow: Flow) -> Finding:
    if (
        line is None
        and not problem.is_warning
        and not any(problem.path[:2] == own for own in flow.references())
    ):
        problem = replace(problem, text=f"{problem.text} This object is active, and the file would break it.")
    return Finding(line, str(problem), problem.is_warning)


def _worded(path: Path, finding: Finding) -> str:
    place = f"{path}, line {finding.line}" if finding.line else str(path)
    return f"{place}: {'warning: ' if finding.is_warning else ''}{finding.text}"
