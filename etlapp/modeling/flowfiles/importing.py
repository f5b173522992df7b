"""A flow file from the browser: what it would change, and applying exactly that."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from etlapp.modeling.activation import Activation, activate_flow, check_changes
from etlapp.modeling.allowed_paths import allowed_path
from etlapp.modeling.catalog import active_flow, active_versions
from etlapp.modeling.conflicts import fingerprint
from etlapp.modeling.drafts import same_content
from etlapp.modeling.flowfiles.applying import FlowFile
from etlapp.modeling.flowfiles.exporting import as_text
from etlapp.modeling.flowfiles.nodes import Finding, UnreadableError
from etlapp.modeling.locking import locked_catalog
from etlapp.modeling.models import Definition
from etlapp.modeling.paths import PATH_KEYS, allowed_folders, path_in, unescaped
from etlcore.definitions.database_urls import split_secrets
from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import LoadlightError, Problem


@dataclass(frozen=True)
class Change:
    reference: Reference
    old: str  # Empty for a new object.
    new: str
    version: int  # The active one, or 0.
    draft_by: str  # Whose edits it would set aside.


@dataclass(frozen=True)
class NamedPath:
    """A path in the file, which the person who imports it may replace."""

    reference: Reference
    path: str
    is_refused: bool


@dataclass(frozen=True)
class Preview:
    findings: list[Finding]
    flow: Flow = field(default_factory=Flow)
    new: list[Change] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    unchanged: list[Reference] = field(default_factory=list)
    passwords: list[str] = field(default_factory=list)  # The connections whose password it sets or removes.
    paths: list[NamedPath] = field(default_factory=list)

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


def preview(text: str, replaced: Mapping[Reference, str] = {}) -> Preview:
    try:
        file = FlowFile.parse(text, allowed_folders()[0], replaced)
    except UnreadableError as error:
        return Preview([error.finding])
    forbidden = list(_forbidden_paths(file.objects.flow, active_flow()))
    findings = file.located(forbidden)
    findings += file.faults_of_form() or file.located(check_changes(file.flow))
    findings = sorted(
        set(findings), key=lambda found: (found.is_warning, found.line is None, found.line, found.text)
    )
    passwords = [name for name, spec in file.flow.connections.items() if split_secrets(spec.url)[1]]
    refused = {problem.path for problem in (*forbidden, *file.objects.problems)}
    paths = [
        NamedPath(reference, path, (*reference, PATH_KEYS.get(reference.kind)) in refused)
        for reference in file.flow.references()
        if (path := _path_of(file.objects.flow, reference)) or reference in replaced
    ]
    found, versions = Preview(findings, file.flow, passwords=passwords, paths=paths), active_versions()
    editors = {each.reference: each.edited_by for each in Definition.objects.filter(has_draft=True)}
    for reference in file.flow.references():
        content, active = file.flow.get(reference).content(), versions.get(reference)
        if active and same_content(active.content, content):
            found.unchanged.append(reference)
            continue
        old, number = (as_text(active.content), active.number) if active else ("", 0)
        change = Change(reference, old, as_text(content), number, editors.get(reference, ""))
        (found.changed if active else found.new).append(change)
    return found


def apply_previewed(text: str, digest: str, user: str, replaced: Mapping[Reference, str] = {}) -> Activation:
    # The preview looks at files, so it is made before the lock is taken.
    before, found = _revisions(), preview(text, replaced)
    with locked_catalog():
        if found.digest != digest or _revisions() != before:
            raise LoadlightError(
                "Nothing was applied: objects have changed since the preview. This is a new one."
            )
        if found.errors:
            raise LoadlightError("Nothing was applied, as the file has problems.")
        return activate_flow(found.flow, user)


def _revisions() -> set[tuple[int, int, int | None]]:
    return set(Definition.objects.values_list("pk", "revision", "active"))


def _forbidden_paths(written: Flow, active: Flow) -> Iterator[Problem]:
    for reference in written.references():
        path, unchanged = (unescaped(reference.kind, _path_of(each, reference)) for each in (written, active))
        try:
            allowed_path(path, unchanged, is_pattern=reference.kind == "sources")
        except LoadlightError as error:
            yield Problem((*reference, PATH_KEYS[reference.kind]), str(error))


def _path_of(flow: Flow, reference: Reference) -> str:
    spec = flow.get(reference)
    return path_in(reference.kind, vars(spec)) if spec else ""
