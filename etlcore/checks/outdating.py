"""Whether a change of definitions alters what a load writes from the same data. Importing this is slow."""

from collections.abc import Iterator, Mapping, Sequence

from etlcore.checks.changes.transformations import Comparison
from etlcore.checks.changes.used_objects import changes_of_used
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.definitions.parts import every_code
from etlcore.formulas.compiler import FormulaError
from etlcore.transform.compiled import CompiledRules, compile_load


def result_changes(then: Flow, then_load: str, now: Flow, now_load: str) -> list[str]:
    """Sentences without a full stop. Empty if the load would write the same from the same data.

    Both flows must call the looked-up stores and the other used objects by their present names.
    """
    old, new = then.loads[then_load], now.loads[now_load]
    if len(old.transformation) != len(new.transformation):
        return [f"The load now runs {' and '.join(map(_quoted, new.transformation))}"]
    try:
        old_chain = compile_load(then, then_load)
    except FormulaError:  # An earlier release has accepted it.
        return [f"A rule in {' or '.join(map(_quoted, new.transformation))} has changed"]
    chain = compile_load(now, now_load)
    steps = [Comparison(then, was, now, rules) for was, rules in zip(old_chain, chain, strict=True)]
    if len(steps) > 1:
        steps[1].source.never_had &= steps[0].still_empty()
    changes = [
        *_of_reading(steps[0], new),
        *(change for step in steps for change in step.changes(_unread(step, steps))),
        *changes_of_used(then, old_chain, now, chain),
        *_of_key(steps[-1], now),
        *_of_settings(old, new, steps, now),
    ]
    return list(dict.fromkeys(changes))


def _quoted(name: str) -> str:
    return f'"{name}"'


def _of_reading(first: Comparison, load: Load) -> Iterator[str]:
    filtered = {name.casefold() for name in load.filter}
    for name in first.new.source.names:
        if first.new.may_read(name) or name.casefold() in filtered:
            yield from first.source.changes(name)
    yield from first.source.changes_of_record_modes()


def _unread(step: Comparison, steps: Sequence[Comparison]) -> set[str]:
    last = steps[-1]
    if step is last or step.new.spec.end_routine:
        return set()
    fields = {name.casefold() for each in (last.old, last.new) for name in each.source.names}
    return fields - {name.casefold() for each in (last.old, last.new) for name in _read(each)}


def _read(rules: CompiledRules) -> Iterator[str]:
    return filter(rules.may_read, rules.source.names)


def _of_key(last: Comparison, now: Flow) -> Iterator[str]:
    target = last.new.target
    old, new = ({name.casefold() for name in each.target.key} for each in (last.old, last.new))
    if old == new or now.target(target.name).type == "append":
        return
    if old != new - {name.casefold() for name in last.still_empty()}:
        yield f'The key of "{target.name}" has changed'


def _of_settings(old: Load, new: Load, steps: Sequence[Comparison], now: Flow) -> Iterator[str]:
    names, is_keyed = steps[0].source.names, now.target(steps[-1].new.target.name).is_keyed
    # Each request of any other load answers for its own filter, as when years are loaded one by one.
    if old.mode == new.mode == "delta" and _filter(old, names) != _filter(new, {}):
        yield "The filter has changed"
    if is_keyed and old.duplicates != new.duplicates:
        yield f'The setting "duplicates" has changed from {old.duplicates} to {new.duplicates}'
    if is_keyed and new.duplicates == "last":
        reordered = (step.new.name for step in steps if step.has_reordered_groups())
        yield from (f'The rule groups of "{name}" have another order' for name in reordered)
    has_routines = any(code.function for step in steps for code in every_code(step.new.name, step.new.spec))
    was = {names.get(name.casefold()) for name in old.semantic_key}
    if has_routines and was != {name.casefold() for name in new.semantic_key}:
        yield "The semantic key has changed"


def _filter(load: Load, names: Mapping[str, str]) -> dict[str, set[tuple[str, ...]]]:
    return {
        names.get(name.casefold(), name.casefold()): {
            (line.sign, line.option, line.low, line.high if line.option in ("BT", "NB") else "")
            for line in lines
        }
        for name, lines in load.filter.items()
        if lines
    }
