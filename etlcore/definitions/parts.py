"""The rules and the code that objects hold, each with the keys that lead to it in a flow file."""

from collections.abc import Iterator
from typing import NamedTuple

from etlcore.definitions.flow import Flow
from etlcore.definitions.transformations import Rule, Transformation

Path = tuple[str | int, ...]

PACKAGE_ROUTINES = ("start_routine", "end_routine", "expert_routine")


class Code(NamedTuple):
    path: Path
    text: str
    function: str | None  # What it must define.
    is_sql: bool = False


def rule_sets(name: str, spec: Transformation) -> Iterator[tuple[Path, dict[str, Rule]]]:
    yield ("transformations", name, "rules"), spec.rules
    for group, rules in spec.rule_groups.items():
        yield ("transformations", name, "rule_groups", group), rules


def every_rule(name: str, spec: Transformation) -> Iterator[tuple[Path, Rule]]:
    return (((*path, field), rule) for path, rules in rule_sets(name, spec) for field, rule in rules.items())


def every_code(name: str, spec: Transformation) -> Iterator[Code]:
    path = ("transformations", name)
    if spec.global_part:
        yield Code((*path, "global_part"), spec.global_part, None)
    for kind in PACKAGE_ROUTINES:
        if (routine := getattr(spec, kind)) is None:
            continue
        if routine.sql is None:
            yield Code((*path, kind), routine.python, kind)
        else:
            yield Code((*path, kind, "sql"), routine.sql, kind, is_sql=True)
    for rule_path, rule in every_rule(name, spec):
        if rule.routine is not None:
            yield Code((*rule_path, "routine"), rule.routine, "rule")


def all_code(flow: Flow) -> Iterator[Code]:
    for name, transformation in flow.transformations.items():
        yield from every_code(name, transformation)
    for name, library in flow.libraries.items():
        yield Code(("libraries", name), library.code, None)
    for name, meaning in flow.meanings.items():
        yield Code(("meanings", name, "routine"), meaning.routine, None)
    for name, conversion in flow.conversions.items():
        for direction in ("input", "output"):
            routine = getattr(conversion, direction).routine
            yield Code(("conversions", name, direction, "routine"), routine or "", None)
    for name, source in flow.sources.items():
        yield Code(("sources", name, "extractor"), source.extractor_code or "", None)
