"""A file that spells its codes otherwise than earlier files, where no stored key can change.

A sum by such a code would be split. Where the target does not show the code, a trial of the rules tells.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest, StoreVersion
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import output_of
from etlapp.loads.steps.safeguards.keys.code_samples import (
    Samples,
    earlier_read,
    earlier_requests,
    earlier_written,
    read_codes,
    sampled_packages,
    written_codes,
)
from etlapp.loads.steps.safeguards.keys.key_changes import has_keys
from etlapp.loads.steps.safeguards.keys.respelled_keys import changed_fields, keeping, keeps_both
from etlapp.loads.steps.safeguards.trials import Trials
from etlapp.loads.warehouse import StoreReaders, storage
from etlcore.casting import as_text
from etlcore.formulas.compiler import FormulaError, compile_formula
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.publishing.keys.codes import Sample, as_before, earlier_spellings
from etlcore.publishing.keys.earlier_keys import select_arriving
from etlcore.publishing.keys.spellings import WithZeros
from etlcore.remedies import Remedy, Setting
from etlcore.storage.duckdb_connection import connect
from etlcore.stores.selects import same_values
from etlcore.transform.compiled import CompiledRule, CompiledRules, compile_load
from etlcore.transform.effect import effect_of
from etlcore.transform.keys import fields_behind

CODES_RESPELLED = MessageKind("W", "SPELLING", 4)

_TRIED_RECORDS = 1000


@dataclass(frozen=True)
class _Change:
    field: str
    earlier: Sequence[Sample]
    now: Sample
    codes: dict[str, str]  # Each with its earlier spelling.


def check_respelled_codes(context: RunContext, log: MessageLog) -> None:
    """Call it once the request's `key_changes` are known. A snapshot leaves no earlier rows."""
    request = context.request
    if request.mode == "snapshot":
        return
    written = list(_changes(written_codes(request), earlier_written(request)))
    read = list(_changes(read_codes(request), earlier_read(request)))
    if not (written or read) or keeps_both(request, WithZeros.name):
        return
    chain = compile_load(request.plan.flow, request.load_name)
    changing = {each["field"] for each in request.key_changes or ()}
    for change in (each for each in written if each.field not in changing and not _is_redone(request)):
        if _is_booked_over(request, change):
            continue
        making = [rule for rule in chain[-1] if rule.target.name == change.field]
        log.report(_finding(request, change, chain[-1], making))
    settled = fields_behind(chain, changed_fields(request) | {each.field for each in written})
    for change in (each for each in read if settled.is_complete and each.field not in settled.names):
        if _changes_result(context, change.field, change.codes):
            reading = [rule for rule in chain[0] if change.field in (rule.reads or ())]
            are_moves = all(getattr(rule.formula, "rule_type", "") == "Direct" for rule in reading)
            log.report(_finding(request, change, chain[0], reading if are_moves else []))


def _changes(own: Samples, earlier: Samples) -> Iterator[_Change]:
    for name, samples in own.items():
        known = earlier.get(name, [])
        for sample in samples:
            if codes := earlier_spellings(known, sample):
                yield _Change(name, known, sample, codes)
                break
            known = [*known, sample]


def _is_booked_over(request: LoadRequest, change: _Change) -> bool:
    """A cube keeps its new keys when the request that changed them is deleted."""
    flow, name = request.plan.flow, request.target.name
    if flow.target(name).type != "cube":
        return False
    both = pa.table({change.field: [*change.codes, *change.codes.values()]})
    stored = StoreReaders(flow, StoreVersion.present_id())[name].read([change.field], both)[change.field]
    return len(stored) > 0 and set(stored.unique().to_pylist()) <= change.codes.keys()


def _is_redone(request: LoadRequest) -> bool:
    """Whether changed definitions write a file, or all rows of the request before, in the new spelling."""
    flow, name = request.plan.flow, request.target.name
    if not (last := next(iter(earlier_requests(request)), None)):
        return False
    now, then = (
        [(rules.source, rules.spec) for rules in compile_load(each.plan.flow, each.load_name)]
        for each in (request, last)
    )
    if now == then or (not has_keys(request) and name in flow.destinations):
        return now != then
    target, before = flow.structure(name), last.plan.flow.structure(last.plan.flow.ends_of(last.load_name)[1])
    key = [target[each] for each in target.key]
    is_alike = last.has_files and key == [before[each] for each in before.key]
    if not (is_alike and effect_of(flow, request.load_name).overwrites):
        return False
    old, new = (select_arriving(storage(), target, [output_of(each)]) for each in (last, request))
    staying = f"SELECT 1 FROM ({old}) AS old ANTI JOIN ({new}) AS new ON {same_values(key, 'old', 'new')}"
    with connect(storage()) as database:
        return not database.sql(f"{staying} LIMIT 1").fetchall()


def _changes_result(context: RunContext, name: str, changed: dict[str, str]) -> bool:
    request, codes = context.request, pa.array(list(changed))
    packages = map(storage().read_arrow, reversed(sampled_packages(request)))
    meeting = (rows.filter(pc.is_in(as_text(rows[name]), codes)) for rows in packages)
    now = next(filter(len, meeting)).slice(0, _TRIED_RECORDS)
    cells = pa.array([changed[code] for code in as_text(now[name]).to_pylist()])
    before = now.set_column(now.column_names.index(name), name, cells)
    with Trials.of(context) as trials:
        first, other, again = (trials.rows(request.plan.flow, rows) for rows in (now, before, now))
    if first is None or other is None or again is None:
        return False
    # A field such as the time of loading differs between any two runs.
    return any(first[each] == again[each] and first[each] != other[each] for each in first.column_names)


def _finding(
    request: LoadRequest, change: _Change, rules: CompiledRules, own: Sequence[CompiledRule]
) -> Finding:
    cause = (
        f"{change.field} is spelled otherwise than in earlier files, so {request.target.name} would hold "
        "one code in two spellings"
    )
    examples = tuple(f'"{code}" in place of "{old}"' for code, old in change.codes.items())[:EXAMPLES]
    advice = (
        'A spreadsheet drops leading zeros when it saves a file, and some programs add ".0". Load the '
        "damaged file from a new export, or let the rules convert the code, as with ALPHA_IN or ALPHA_OUT."
    )
    keep = keeping(WithZeros.name).keeping("They are different codes: keep both, now and in later runs")
    remedies: tuple[Remedy, ...] = (*_converting(request, change, rules, own), keep)
    return Finding(CODES_RESPELLED, cause, len(change.codes), "code", examples, None, advice, remedies)


def _converting(
    request: LoadRequest, change: _Change, rules: CompiledRules, own: Sequence[CompiledRule]
) -> Iterator[Setting]:
    """Where one formula gives the code."""
    if len(own) != 1 or not (given := own[0].spec.formula):
        return
    formula, how = as_before(given.strip(), change.earlier, change.now, change.codes)
    if not how:
        return
    try:
        compile_formula(formula, request.plan.flow, rules.source, own[0].target)
    except FormulaError:
        return
    yield Setting(f"Write {change.field} as before, {how}", (*own[0].path, "formula"), formula)
