"""Problems as pages show them: with a place in words, and a way to get there."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from etlapp.modeling.kinds import describe
from etlapp.modeling.models.routines import RoutineCode
from etlapp.ui.links import form_of, page_of
from etlcore.definitions.flow import Reference
from etlcore.errors import Problem

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class ShownProblem:
    problem: Problem
    place: str
    url: str = ""
    editor: str = ""  # The id of the editor on this page that holds its line.

    @property
    def tone(self) -> str:
        return "yellow" if self.problem.is_warning else "red"


def shown(
    problems: Iterable[Problem], own: Reference, editors: Mapping[Any, str] | None = None, here: Path = ()
) -> list[ShownProblem]:
    """Errors come first. `editors` has their ids by the path of their text; `here` needs no naming."""
    return [
        _shown(problem, own, editors or {}, here) for problem in sorted(problems, key=lambda p: p.is_warning)
    ]


def place_of(path: Path, line: int | None = None) -> tuple[str, str]:
    """A place within an object in words, and the address that opens it."""
    reference, keys = Reference(*map(str, path[:2])), [str(key) for key in path[2:]]
    words, url = _located(reference, keys)
    url = url or form_of(reference)
    if not line:
        return _joined(words), url
    editor = f":{keys[0]}" if reference.kind == "conversions" else ""
    return _joined([*words, f"line {line}"]), f"{url}#L{line}{editor}"


def within(path: Path, problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.path[: len(path)] == path]


def _shown(problem: Problem, own: Reference, editors: Mapping[Path, str], here: Path) -> ShownProblem:
    position = [f"line {problem.line}"] if problem.line else []
    position += [f"position {problem.column}"] if problem.column else []
    for path, editor in editors.items():
        if problem.path[: len(path)] == path and problem.line:
            named = [str(path[-1])] if len(editors) > 1 else []
            return ShownProblem(problem, _joined(named + position), editor=editor)
    if here and problem.path[: len(here)] == here:
        return ShownProblem(problem, "")
    reference = Reference(*map(str, problem.path[:2]))
    words, url = _located(reference, [str(key) for key in problem.path[2:]])
    if reference != own:
        return ShownProblem(
            problem, _joined([describe(reference), *words, *position]), url or form_of(reference)
        )
    return ShownProblem(problem, _joined(words + position), url)


def _located(reference: Reference, keys: list[str]) -> tuple[list[str], str]:
    match keys:
        case ["rules", field, *_]:
            return [f"rule for {field}"], page_of(reference, field=field)
        case ["rule_groups", group, field, *_]:
            return [f"rule for {field} in {group}"], page_of(reference, group=group, field=field)
        case ["fields", field, *_]:
            return [f"field {field}"], ""
        case [kind, *_] if kind in RoutineCode.Kind.values:
            return [RoutineCode.Kind(kind).label.lower()], reverse(
                "routines:routine", args=[reference.name, kind]
            )
        case ["rule_groups", group]:
            return [f"rule group {group}"], page_of(reference, group=group)
    return [key.replace("_", " ") for key in keys if not key.isdigit()], ""


def _joined(words: list[str]) -> str:
    text = ", ".join(words)
    return text[:1].upper() + text[1:]
