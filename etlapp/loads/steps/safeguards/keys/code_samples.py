"""A few codes of each text field, which a request keeps so that later files can be compared with its own."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import Decision, LoadRequest, StoreVersion
from etlapp.loads.models.notes import CodeSamples, Notes
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import Run, packages_of, progress_of
from etlapp.loads.steps.safeguards.keys.key_changes import in_target
from etlapp.loads.steps.staged import staged_paths
from etlapp.loads.warehouse import StoreReaders, storage
from etlcore.casting import as_text
from etlcore.columns import contiguous
from etlcore.fields import FILE, RECORD, Field, Structure
from etlcore.publishing.keys.codes import Sample, smallest_codes
from etlcore.storage.duckdb_connection import connect, quote_all
from etlcore.stores.parts import scan_file
from etlcore.stores.state import ResultFile
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import copied_fields, fields_behind
from etlcore.wider_types import ZEROS_DROPPED

_REMEMBERED_REQUESTS = 12
_STORED_ROWS = 50_000

Samples = dict[str, list[Sample]]  # By field, the latest last.


def note_codes(run: Run) -> None:
    if run.reads_files and run.mode != REPOST:
        written = _written(run, _texts(run.flow.structure(run.target_name)))
        progress_of(run).add_notes(Notes(written_codes=written, codes=_read(run)))


def written_codes(run: Run) -> Samples:
    return _by_field(run.notes.written_codes)


def read_codes(run: Run) -> Samples:
    return _by_field(run.notes.codes or [])


def earlier_written(run: Run) -> Samples:
    """Since the stored keys last changed their spelling. What a request has not noted, its rows tell."""
    target, wanted = run.flow.structure(run.target_name), set(written_codes(run))
    pairs: CodeSamples = []
    for each in earlier_requests(run) if wanted else ():
        noted = [pair for pair in each.notes.written_codes if pair[0] in wanted]
        if missing := wanted - {name for name, _ in noted}:
            fields = [target[name] for name in sorted(missing) if _is_comparable(run, each, target[name])]
            noted += _written(each, fields) if each.has_files else _in_store(run, fields)
        pairs[:0] = noted
        wanted -= missing | {change["field"] for change in each.key_changes or ()}
    return _by_field(pairs)


def earlier_read(run: Run) -> Samples:
    pairs: CodeSamples = []
    for each in earlier_requests(run) if read_codes(run) else ():
        if each.notes.codes is not None:
            pairs[:0] = each.notes.codes
        elif not pairs:
            return _by_field(_read(each) if each.has_files else [])
    return _by_field(pairs)


def sampled_packages(run: Run) -> list[str]:
    paths = staged_paths(run)
    return list(dict.fromkeys(paths[:1] + paths[-1:]))


def earlier_requests(run: Run) -> list[LoadRequest]:
    same = in_target(run).filter(source=run.source_id, written__gt=0).exclude(mode=REPOST)
    return list(same.order_by("-pk")[:_REMEMBERED_REQUESTS])


def _is_comparable(run: Run, earlier: LoadRequest, field: Field) -> bool:
    """Not a number that a person has made a text, to keep zeros which the earlier files did not have."""
    then = earlier.plan.flow.structure(earlier.plan.flow.ends_of(earlier.load_name)[1]).find(field.name)
    if then is None or then.type.is_text:
        return then is not None
    dropped = earlier.findings.filter(message_id=ZEROS_DROPPED.id, number=ZEROS_DROPPED.number)
    return then.type.kind == "int" and (
        dropped.exists() or not Decision.objects.filter(request=run.number).exists()
    )


def _written(run: Run, fields: Sequence[Field]) -> CodeSamples:
    """Every field has a pair, so that one without codes is known to have none."""
    own = packages_of(run, "staged", "result") if fields else ()
    with_rows = [each for each in own if each.result and each.result["rows"] and each.staged["rows"]]
    packages = []
    for package in with_rows[:1] + with_rows[1:][-1:]:
        result = ResultFile.model_validate(package.result)
        rows = pa.concat_tables(scan_file(storage(), result, fields, [RECORD]))
        records = pc.fill_null_forward(rows[RECORD]).fill_null(1)  # A row that a routine adds has none.
        files = storage().read_arrow(package.staged["path"], [FILE])[FILE]
        packages.append(rows.append_column(FILE, files.take(pc.subtract(records, 1))))
    return _sampled(packages, [field.name for field in fields])


def _read(run: Run) -> CodeSamples:
    chain = compile_load(run.flow, run.load_name)
    rules, made = chain[0], chain[-1].target.names
    behind = fields_behind(chain, set(made) - set(copied_fields(chain, made)))
    has_code = not behind.is_complete or any(each.spec.start_routine for each in chain)
    texts = (field.name for field in _texts(rules.source))
    names = [name for name in texts if (rules.may_read(name) if has_code else name in behind.names)]
    packages = [storage().read_arrow(path, [*names, FILE]) for path in sampled_packages(run) if names]
    return _sampled(packages, names)


def _sampled(packages: Sequence[pa.Table], names: Sequence[str]) -> CodeSamples:
    if not (packages := [rows for rows in packages if rows.num_rows]):
        return []
    files = [as_text(rows[FILE]) for rows in packages]
    pairs: CodeSamples = []
    for file in dict.fromkeys((files[0][0].as_py(), files[-1][-1].as_py())):
        own = [(rows, pc.equal(its, file)) for rows, its in zip(packages, files, strict=True)]
        for name in names:
            cells = pa.chunked_array([contiguous(as_text(rows[name])).filter(is_own) for rows, is_own in own])
            pairs.append((name, smallest_codes(contiguous(cells))))
    return pairs


def _in_store(run: Run, fields: Sequence[Field]) -> CodeSamples:
    flow, name, names = run.flow, run.target_name, [field.name for field in fields]
    if name not in flow.stores or not names:
        return []
    with connect(storage()) as database:
        stored = StoreReaders(flow, StoreVersion.present_id())[name].select(database)
        rows = database.sql(
            f"SELECT {quote_all(names)} FROM ({stored}) LIMIT {_STORED_ROWS}"
        ).to_arrow_table()
    return [(name, smallest_codes(contiguous(rows[name]))) for name in names]


def _texts(structure: Structure) -> list[Field]:
    return [field for field in structure if field.type.kind in ("char", "text")]


def _by_field(pairs: CodeSamples) -> Samples:
    found: Samples = {}
    for name, sample in pairs:
        if sample:
            found.setdefault(name, []).append(sample)
    return found
