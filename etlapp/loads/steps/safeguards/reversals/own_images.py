"""The before and reverse images that a source or an append store brings must take back what was added."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest
from etlapp.loads.steps.context import RunContext, version_before
from etlapp.loads.steps.safeguards.reposts.corrected_images import CORRECTED_UNLIKE
from etlapp.loads.steps.safeguards.reversals.appended_signs import reversing_loads
from etlapp.loads.steps.safeguards.reversals.seen_signs import Seen, odd_reversals, seen_signs
from etlapp.loads.steps.safeguards.reversals.summed_deletions import check_summed_deletions
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import StoreReaders, storage
from etlcore.checks.review.drift import unsigned_sums
from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import earlier_names
from etlcore.fields import POSITION, RECORDMODE, Structure
from etlcore.messages import Finding, MessageLog
from etlcore.publishing import tracing
from etlcore.publishing.drift.cancelling import NOT_CANCELLED, uncancelled_however_read
from etlcore.remedies import Setting
from etlcore.storage.duckdb_connection import connect
from etlcore.transform.compiled import compile_load, routines_of
from etlcore.transform.keys import fields_behind
from etlcore.transform.reversals import brings_reversals, is_reversal, summed_fields, turn_of

_ODD = (
    "The source gives these reversals other signs than the rest. Set the request red, correct them where "
    "they come from, and load them again. Or load a standard store that overwrites first, and sum that."
)


def check_own_images(context: RunContext, log: MessageLog) -> None:
    request, flow = context.request, context.request.plan.flow
    name = request.source_name
    if getattr(flow.stores.get(name), "type", "") != "standard" and brings_reversals(flow, name):
        negated = StoreReaders(flow, request.stores_as_of)[name].negated() if name in flow.stores else None
        if name in flow.stores and negated is None:
            _check_way_in(request, log)
        if NOT_CANCELLED not in log.counts and CORRECTED_UNLIKE not in log.counts:
            _check_sums(context, negated, log)
        check_summed_deletions(request, log)


def _check_sums(context: RunContext, negated: frozenset[str] | None, log: MessageLog) -> None:
    request, flow, load = context.request, context.request.plan.flow, context.request.load_name
    chain = compile_load(flow, load)
    source, every = chain[0].source, sorted(summed_fields(flow, chain[-1]))
    if not every:
        return
    behind, doubtful = fields_behind(chain, every), _doubtful_sums(flow, load, negated)
    read = (f for f in source if f.type.is_number and (f.name in behind.names or not behind.is_complete))
    numbers = [field.name for field in read if field.name not in source.key]
    if negated is not None or not numbers:
        choices = [negated] if negated else _choices(tracing.reversed_fields(flow, load))
        _try_sums(context, ("X", "R"), doubtful, choices, (), log)
        return
    by_mode = seen_signs(request, numbers)
    for mode, seen in by_mode.items():
        unlike = [
            name for name, is_negated in seen.negated.items() if is_negated != source[name].is_key_figure
        ]
        known = frozenset(name for name, is_negated in seen.negated.items() if is_negated)
        choices = [
            known | each for each in _choices(tracing.reversed_fields(flow, load) - seen.negated.keys())
        ]
        remedies = list(_sign_settings(flow, load, unlike, seen))
        _try_sums(context, (mode,), every if unlike else doubtful, choices, remedies, log)
    if by_mode and NOT_CANCELLED not in log.counts:
        for names, positions in odd_reversals(request, numbers, by_mode).items():
            _try_sums(context, ("X", "R"), every, [names], (), log, only=pa.array(positions, pa.int64()))


def _sign_settings(flow: Flow, load: str, names: Sequence[str], seen: Seen) -> Iterator[Setting]:
    """Only for a field whose sum the engine can then turn."""
    source = flow.ends_of(load)[0]
    for name in names if source in flow.sources else ():
        spec, is_negated = flow.sources[source], seen.negated[name]
        told = {each: spec.fields[name].model_copy(update={"key_figure": each}) for each in (False, True)}
        changed = spec.model_copy(update={"fields": {**spec.fields, name: told[is_negated]}})
        plan = flow.overlaid(Flow(sources={source: changed}))
        chain = compile_load(plan, load)
        helps = is_negated or name in fields_behind(chain, turn_of(plan, chain).results).names
        for each in [is_negated] * helps + [True] * (name in seen.guessed):
            label = f"Take {name} of {source} to {'be negated' if each else 'keep its sign'}"
            yield Setting(
                label, ("sources", source, "fields", name), told[each].model_dump(exclude_defaults=True)
            )


def _try_sums(
    context: RunContext,
    modes: Sequence[str],
    summed: Sequence[str],
    choices: list[frozenset[str]],
    remedies: Sequence[Setting],
    log: MessageLog,
    only: pa.Array | None = None,
) -> None:
    """`only` are the positions of reversals whose signs are not those of the rest."""
    if not summed:
        return
    request, flow = context.request, context.request.plan.flow
    source, target = flow.structure(request.source_name), flow.structure(request.target.name)
    mode = tracing.mode_column(flow, request.load_name)
    with Trials.of(context) as trials, connect(storage()) as database:
        for staged in staged_rows(request):
            chosen = pc.is_in(staged[POSITION], only) if only else pc.is_in(staged[mode], pa.array(modes))
            rows = tracing.typed(staged.filter(chosen), source)
            if rows.num_rows and (reversals := trials.rows(flow, rows)):
                images = (trials.rows(flow, each) for each in _as_first_read(rows, source, mode, choices))
                for finding in uncancelled_however_read(
                    database, target, summed, filter(None, images), reversals, remedies
                ):
                    log.report(replace(finding, advice=_ODD) if only else finding)


def _check_way_in(request: LoadRequest, log: MessageLog) -> None:
    """The rows of an append store do not show that a rule before it has lost their sign."""
    flow, store = request.plan.flow, request.plan.flow.structure(request.source_name)
    chain = compile_load(flow, request.load_name)
    summed = summed_fields(flow, chain[-1])
    if not summed or routines_of(flow, request.load_name):
        return
    behind = [fields_behind(chain, [name]).names.intersection(store.key_figures) for name in summed]
    after = version_before(request)
    for plan, load, _ in reversing_loads(store.name, request.source_version, after):
        unsigned = _unsigned(plan, load, store)
        names = ", ".join(sorted({name for figures in behind if figures <= unsigned for name in figures}))
        count = names and sum(is_reversal(rows).true_count for rows in staged_rows(request, [RECORDMODE]))
        if count:
            cause = f"{load} does not negate {names} in the before images that it writes to {store.name}"
            advice = (
                f"So they take nothing back from {request.target.name}. Set the request red, let the rule "
                f"negate its result for the modes X and R, and delete and load again the requests of {load} "
                "that brought such records."
            )
            log.report(Finding(NOT_CANCELLED, cause, count, advice=advice))
            return


def _unsigned(flow: Flow, load: str, store: Structure) -> set[str]:
    """The store's numbers whose formula is wrong for a reversal, whichever figures its source negates."""
    chain = compile_load(flow, load)
    target, mode = chain[-1].target, tracing.mode_column(flow, load)
    names = set(target.key_figures) - turn_of(flow, chain).results
    for negated in _choices(tracing.reversed_fields(flow, load)):
        names = unsigned_sums(chain, names, negated)
    names = {name for name in names if mode not in fields_behind(chain, [name]).names}
    has_code = routines_of(flow, load)
    return {name for name, then in earlier_names(target, store).items() if then in names and not has_code}


def _doubtful_sums(flow: Flow, load: str, negated: Collection[str] | None) -> list[str]:
    """Those whose sign the engine does not turn, unless their formulas plainly keep it."""
    chain = compile_load(flow, load)
    summed = summed_fields(flow, chain[-1])
    if summed and not routines_of(flow, load):
        summed = unsigned_sums(chain, summed)
        summed -= turn_of(flow, chain, negated).results
    return sorted(summed)


def _choices(figures: set[str]) -> list[frozenset[str]]:
    """Which of them the source may negate: a quantity, say, but not its price."""
    every, singles = frozenset(figures), [frozenset([name]) for name in sorted(figures)]
    return list(dict.fromkeys([every, frozenset(), *(every - each for each in singles), *singles]))


def _as_first_read(
    reversals: pa.Table, source: Structure, mode: str, choices: list[frozenset[str]]
) -> Iterator[pa.Table]:
    rows = reversals
    for name in dict.fromkeys([mode, *(field.name for field in source if field.type.is_text)]):
        # A rule may tell a reversal by a copy of its mode.
        if pc.all(pc.equal(reversals[name], reversals[mode])).as_py():
            rows = tracing.with_mode(rows, name, "")
    return (tracing.negated(rows, names) for names in choices)
