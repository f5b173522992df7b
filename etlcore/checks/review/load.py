"""All the warnings about one delta load."""

from collections.abc import Iterator

from etlcore.checks.review.drift import drift_in_overwriting
from etlcore.checks.review.effects import Effect, Finding
from etlcore.checks.review.lookups import lookup_warnings
from etlcore.checks.review.python_code import Module, package_findings, skip_findings
from etlcore.checks.review.sql_code import sql_findings
from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import every_code
from etlcore.errors import Problem
from etlcore.transform.compiled import CompiledRules, compile_load
from etlcore.transform.reversals import appends, reversed_amounts


def review_load(flow: Flow, load: str) -> list[Problem]:
    """For a load that has passed its checks. Any but a delta load has nothing to fear."""
    if flow.loads[load].mode != "delta":
        return []
    chain = compile_load(flow, load)
    findings = {finding for rules in chain for finding in _findings(flow, rules)}
    if _takes_back_rows(flow, chain):
        merging = (each for each in findings if each.effect is Effect.CONDENSES)
        findings = {each._replace(effect=Effect.CONDENSES_STATES) for each in merging}
    problems = [
        Problem(path, effect.value, line, is_warning=True)
        for path, line, effect in sorted(findings, key=lambda each: (each.path, each.line, each.effect.name))
    ]
    drifts = drift_in_overwriting(flow, load, chain)
    problems += lookup_warnings(flow, load)
    return problems + [Problem(path, text, is_warning=True) for path, text in drifts]


def condenses_packages(flow: Flow, load: str) -> bool:
    """Whether a routine merges the records of a package, as by `groupby`."""
    findings = (finding for rules in compile_load(flow, load) for finding in _findings(flow, rules))
    return any(finding.effect is Effect.CONDENSES for finding in findings)


def _takes_back_rows(flow: Flow, chain: list[CompiledRules]) -> bool:
    """Whether the target's rows are reversed as they were booked, whatever code makes of an image."""
    source, target = flow.stores.get(chain[0].source.name), chain[-1].target.name
    if not source or source.type == "append":
        return False
    return not appends(flow, target) or (target in flow.stores and reversed_amounts(chain) is not None)


def _findings(flow: Flow, rules: CompiledRules) -> Iterator[Finding]:
    shared = Module.of(("transformations", rules.name, "global_part"), rules.spec.global_part)
    libraries = {name: Module.of(("libraries", name), each.code) for name, each in flow.libraries.items()}
    for code in every_code(rules.name, rules.spec):
        if code.is_sql:
            yield from sql_findings(code.path, code.text)
        elif code.function in ("rule", None):
            yield from skip_findings(Module.of(code.path, code.text))
        else:
            yield from package_findings(
                Module.of(code.path, code.text), str(code.function), shared, libraries
            )
    for rule in rules:
        for node in rule.formula.tree.walk() if rule.formula else ():
            if (node.kind, node.value) == ("call", "SKIP_RECORD"):
                yield Finding((*rule.path, "formula"), node.line, Effect.DELETES)
