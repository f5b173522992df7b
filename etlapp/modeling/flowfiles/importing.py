"""A flow file from the browser: what it would change, and applying exactly that."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from etlapp.modeling import differences
from etlapp.modeling.activation import Activation, activate_flow, check_changes
from etlapp.modeling.allowed_paths import allowed_folders, allowed_path
from etlapp.modeling.catalog import active_flow, active_versions
from etlapp.modeling.drafts import same_content
from etlapp.modeling.flowfiles.applying import FlowFile
from etlapp.modeling.flowfiles.nodes import Finding, UnreadableError
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlcore.databases.urls import split_secrets, sqlite_path
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import LoadlightError, Problem
from routines.conflicts import fingerprint


@dataclass(frozen=True)
class Change:
    reference: Reference
    old: str  # Empty for a new object.
    new: str
    version: int  # The active one, or 0.
    draft_by: str  # Whose edits it would set aside.

    @property
    def rows(self) -> list[differences.Row]:
        return differences.side_by_side(self.old, self.new)


@dataclass(frozen=True)
class Preview:
    findings: list[Finding]
    flow: Flow = field(default_factory=Flow)
    new: list[Change] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    unchanged: list[Reference] = field(default_factory=list)
    passwords: list[str] = field(default_factory=list)  # The connections whose password it sets or removes.

    @property
    def errors(self) -> int:
        return sum(not finding.is_warning for finding in self.findings)

    @property
    def can_apply(self) -> bool:
        return not self.errors and bool(self.new or self.changed or self.passwords)

    @property
    def digest(self) -> str:
        """Differs whenever the preview would say something else."""
        changes = [vars(change) for change in (*self.new, *self.changed)]
        return fingerprint(
            json.dumps([changes, self.unchanged, self.passwords, list(map(str, self.findings))])
        )


def preview(text: str) -> Preview:
    try:
        file = FlowFile.parse(text, allowed_folders()[0])
    except UnreadableError as error:
        return Preview([error.finding])
    findings = file.located(_forbidden_paths(file.objects.flow, active_flow()))
    findings += file.faults_of_form() or file.located(check_changes(file.flow))
    findings = sorted(
        set(findings), key=lambda found: (found.is_warning, found.line is None, found.line, found.text)
    )
    passwords = [name for name, spec in file.flow.connections.items() if split_secrets(spec.url)[1]]
    found, versions = Preview(findings, file.flow, passwords=passwords), active_versions()
    editors = {each.reference: each.edited_by for each in Definition.objects.filter(has_draft=True)}
    for reference in file.flow.references():
        content, active = file.flow.get(reference).content(), versions.get(reference)
        if active and same_content(active.content, content):
            found.unchanged.append(reference)
            continue
        old, number = (differences.as_text(active.content), active.number) if active else ("", 0)
        change = Change(reference, old, differences.as_text(content), number, editors.get(reference, ""))
        (found.changed if active else found.new).append(change)
    return found


def apply_previewed(text: str, digest: str, user: str) -> Activation:
    with locked_catalog():
        found = preview(text)
        if found.digest != digest:
            raise LoadlightError(
                "Nothing was applied: objects have changed since the preview. This is a new one."
            )
        if found.errors:
            raise LoadlightError("Nothing was applied, as the file has problems.")
        return activate_flow(found.flow, user)


def _forbidden_paths(written: Flow, active: Flow) -> Iterator[Problem]:
    for reference in written.references():
        key, path = _path_of(written.get(reference))
        try:
            allowed_path(path, _path_of(active.get(reference))[1], is_pattern=reference.kind == "sources")
        except LoadlightError as error:
            yield Problem((*reference, key), str(error))


def _path_of(spec: object) -> tuple[str, str]:
    """The setting in which an object names a file, and that file."""
    if url := getattr(spec, "url", ""):
        file = sqlite_path(url)
        return "url", "" if file in (None, Path(), Path(":memory:")) else str(file)
    return "path", getattr(spec, "path", "")
