"""Checks a chain's steps and the links between them."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from etlcore.checks.names import MAX_NAME_LENGTH, is_plain_name, keyed, listed, repeated, unknown
from etlcore.checks.schedules import check_schedule
from etlcore.definitions.chains import CONDITIONS, Chain, ChainStep
from etlcore.definitions.flow import Flow
from etlcore.definitions.parts import Path
from etlcore.errors import Problem

MAX_STEPS = 500


def check_chain(flow: Flow, name: str) -> Iterator[Problem]:
    chain, path = flow.chains[name], ("chains", name, "steps")
    yield from check_schedule(("chains", name, "schedule"), chain.schedule)
    if not chain.steps:
        yield Problem(path, "A chain needs a step. Add a load or the activation of a store.")
    if len(chain.steps) > MAX_STEPS:
        yield Problem(path, f"A chain has at most {MAX_STEPS} steps. Split it into several.")
        return
    yield from repeated(keyed(path, chain.steps))
    faulty_links: list[Problem] = []
    for step_name, step in chain.steps.items():
        yield from _check_step(flow, (*path, step_name), step_name, step)
        faulty_links += _check_links(chain, (*path, step_name), step)
    yield from faulty_links or _check_order(chain, path)


def _check_step(flow: Flow, path: Path, name: str, step: ChainStep) -> Iterator[Problem]:
    if not is_plain_name(name):
        text = f"A step's name has 1 to {MAX_NAME_LENGTH} printable characters and no blanks around them."
        yield Problem(path, text)
    if bool(step.load) == bool(step.activate):
        yield Problem(path, 'A step either runs a "load" or names a store to "activate". Give one of them.')
    elif step.load in flow.chains and step.load not in flow.loads:
        yield Problem(
            (*path, "load"), f'"{step.load}" is a chain, and a step runs a load. List its steps here.'
        )
    elif step.load and step.load not in flow.loads:
        yield unknown((*path, "load"), "load", step.load, flow.loads)
    elif step.activate and step.activate not in flow.stores:
        yield unknown((*path, "activate"), "store", step.activate, flow.stores)
    elif step.activate and flow.stores[step.activate].activation != "manual":
        text = f'"{step.activate}" activates each request by itself, so this step finds nothing to do.'
        yield Problem((*path, "activate"), text, is_warning=True)


def _check_links(chain: Chain, path: Path, step: ChainStep) -> Iterator[Problem]:
    seen = set()
    for condition in CONDITIONS:
        names = getattr(step, condition)
        for place, name in listed((*path, condition), names):
            if name not in chain.steps:
                yield unknown(place if len(names) > 1 else place[:-1], "step", name, chain.steps)
            elif name in seen:
                yield Problem(place, f'"{name}" is named twice. To follow it on either light, use "always".')
            seen.add(name)


def _check_order(chain: Chain, path: Path) -> Iterator[Problem]:
    try:
        order = list(TopologicalSorter(chain.predecessors()).static_order())
    except CycleError as error:
        cycle = error.args[1]
        text = f"These steps wait for each other: {' -> '.join(cycle)}. Remove one of the links."
        yield Problem((*path, cycle[0]), text)
        return
    # For each step, the (step, light) that must have come about by the time it starts.
    given: dict[str, set[tuple[str, str]]] = {}
    for name in order:
        step = chain.steps[name]
        ways = [
            given[before] | (set() if condition == "always" else {(before, CONDITIONS[condition][0])})
            for before, condition in step.links
        ]
        given[name] = (set.union if step.wait_for == "all" else set.intersection)(*ways or [set()])
        if (torn := _both_lights(given[name])) and not any(map(_both_lights, ways)):
            text = (
                f'This step can never start: it waits for both the green and the red branch of "{torn}". '
                'Give it "wait_for: first".'
            )
            yield Problem((*path, name), text)


def _both_lights(given: set[tuple[str, str]]) -> str:
    return min((name for name, light in given if light == "red" and (name, "green") in given), default="")
