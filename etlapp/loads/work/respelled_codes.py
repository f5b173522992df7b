"""A file that writes its codes with other leading zeros than earlier files, where no stored key can change.

A sum by such a code would be split. The rules themselves tell whether the zeros reach the target.
"""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.leases import Lease
from etlapp.loads.models import LoadRequest
from etlapp.loads.warehouse import storage
from etlapp.loads.work.code_samples import earlier_codes, own_codes, sampled_packages
from etlapp.loads.work.respelled_keys import changed_fields, keeping, keeps_both
from etlapp.loads.work.trials import Trials
from etlcore.fitting import as_text
from etlcore.formulas.syntax import written_name
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.remedies import Remedy, Setting
from etlcore.settlement.codes import Sample, earlier_spellings, filled_length
from etlcore.settlement.spellings import WithZeros
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import fields_behind

CODES_RESPELLED = MessageKind("W", "SPELLING", 4)

_TRIED_RECORDS = 1000


def check_respelled_codes(lease: Lease, log: MessageLog) -> None:
    """Call it once the request's `key_changes` are known. A snapshot leaves no earlier rows."""
    request = lease.job.request
    if request.mode == "snapshot" or not (own := own_codes(request)):
        return
    earlier = earlier_codes(request)
    for name, samples in own.items():
        known = earlier.get(name, [])
        for sample in samples:
            changed = earlier_spellings(known, sample)
            if changed and not _is_settled(request, name) and _changes_result(lease, name, changed):
                log.report(_finding(request, name, changed, known))
                break
            known = [*known, sample]


def _is_settled(request: LoadRequest, name: str) -> bool:
    chain, keys = compile_load(request.plan.flow, request.load_name), changed_fields(request)
    behind = fields_behind(chain, keys)
    return name in behind.names or not behind.is_complete or keeps_both(request, WithZeros.name)


def _changes_result(lease: Lease, name: str, changed: dict[str, str]) -> bool:
    request, codes = lease.job.request, pa.array(list(changed))
    packages = map(storage().read_arrow, reversed(sampled_packages(request)))
    meeting = (rows.filter(pc.is_in(as_text(rows[name]), codes)) for rows in packages)
    now = next(filter(len, meeting)).slice(0, _TRIED_RECORDS)
    cells = pa.array([changed[code] for code in as_text(now[name]).to_pylist()])
    before = now.set_column(now.column_names.index(name), name, cells)
    with Trials.of(lease) as trials:
        first, other, again = (trials.rows(request.plan.flow, rows) for rows in (now, before, now))
    if first is None or other is None or again is None:
        return False
    # A field such as the time of loading differs between any two runs.
    return any(first[each] == again[each] and first[each] != other[each] for each in first.column_names)


def _finding(request: LoadRequest, name: str, changed: dict[str, str], earlier: list[Sample]) -> Finding:
    cause = (
        f"{name} has other leading zeros than in earlier files, so {request.target.name} would hold "
        "one code in two spellings"
    )
    examples = tuple(f'"{old}" is now "{code}"' for code, old in changed.items())[:EXAMPLES]
    advice = (
        "A spreadsheet drops such zeros when it saves a file. Load the damaged file from a new export, or "
        "let the rules convert the code with ALPHA_IN or ALPHA_OUT."
    )
    keep = keeping(WithZeros.name).keeping("They are different codes: keep both, now and in later runs")
    spelled = [code for each in earlier if not set(changed.values()).isdisjoint(each) for code in each]
    remedies: tuple[Remedy, ...] = (*_converting(request, name, filled_length(spelled)), keep)
    return Finding(CODES_RESPELLED, cause, len(changed), "code", examples, None, advice, remedies)


def _converting(request: LoadRequest, name: str, length: int | None) -> Iterator[Setting]:
    """Where one rule moves the code, and the earlier codes have one form."""
    rules = compile_load(request.plan.flow, request.load_name)[0]
    reading = [rule for rule in rules if name in (rule.reads or ())]
    if length is None or len(reading) != 1 or getattr(reading[0].formula, "rule_type", "") != "Direct":
        return
    formula = f"ALPHA_IN({written_name(name)}, {length})" if length else f"ALPHA_OUT({written_name(name)})"
    how = f"filled with zeros to {length} digits" if length else "without leading zeros"
    yield Setting(f"Write {name} as before, {how}", (*reading[0].path, "formula"), formula)
