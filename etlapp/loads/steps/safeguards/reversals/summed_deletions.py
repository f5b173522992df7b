"""A deletion (D) removes a whole row and has no amount, so it cannot take one record out of a total."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import DataPackage, LoadRequest
from etlapp.loads.steps.outputs import in_target
from etlapp.loads.steps.safeguards.keys.key_history import KeyReader
from etlapp.loads.warehouse import storage
from etlcore.checks.review.drift import whole_in_key
from etlcore.columns import contiguous, counting
from etlcore.definitions.identity import earlier_names
from etlcore.fields import POSITION, RECORD, RECORDMODE, Field
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.publishing.drift.deleted_shares import RECORDS, SEPARATOR, Earlier, wrong_deletions
from etlcore.publishing.drift.watch import fixed_by_filter
from etlcore.publishing.keys.written import IS_THERE, select_keys
from etlcore.publishing.tracing import mode_column, plain_modes
from etlcore.remedies import Setting
from etlcore.staging.keys import key_texts
from etlcore.storage.duckdb_connection import connect, stream
from etlcore.stores.activation.results import read_result
from etlcore.stores.state import ResultFile
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import fields_behind, fields_behind_key
from etlcore.transform.reversals import summed_fields

SHARE_DELETED = MessageKind("W", "WATCH", 17)


class _Name(NamedTuple):
    """Fields by which a deletion may name a record."""

    fields: tuple[Field, ...]
    is_attribute: bool = False  # The target has a use for it, so it may just describe the row.

    @property
    def label(self) -> str:
        return ", ".join(field.name for field in self.fields)


def check_summed_deletions(request: LoadRequest, log: MessageLog) -> None:
    flow, name, target = request.plan.flow, request.source_name, request.target.name
    if flow.target(target).type != "standard" or not (names := _names(request)):
        return
    records = _Records(request, names)
    deletions = pa.concat_tables([RECORDS.empty_table(), *records.of(request, only_deleting=True)])
    deletions, is_keyed = deletions.filter(deletions["value"].is_valid()), bool(flow.structure(name).key)
    if not is_keyed and request.settings.duplicates == "last":  # Then a row's records are versions of it.
        deletions = deletions.filter(deletions["lacks_row"])
    if not deletions:
        return
    carried = set(deletions["name"].unique().to_pylist())
    earlier = _Records(request, [each for each in names if each.label in carried]).earlier()
    with connect(storage()) as database:
        key = ", ".join(flow.structure(target).key)
        count, examples = wrong_deletions(database, deletions, earlier, key, is_keyed)
    if not count:
        return
    cause = f"Deletions (D) name single records of {name}, and cannot take them out of the totals in {target}"
    advice = (
        f"Set the request red, load {name} into a standard store with the key of its records, delete this "
        "load's requests, and let it read that store. Or let the source send reverse images (R) with amounts."
    )
    whole = Setting("Let a deletion remove the whole row", ("loads", request.load_name, "duplicates"), "last")
    remedies = () if is_keyed or pc.any(deletions["lacks_row"]).as_py() else (whole,)
    log.report(Finding(SHARE_DELETED, cause, count, "deletion", examples, None, advice, remedies))


def _names(request: LoadRequest) -> list[_Name]:
    """Empty where nothing is summed, or where a row of the target is one record of the source."""
    flow, load = request.plan.flow, request.load_name
    chain = compile_load(flow, load)
    if not (summed := summed_fields(flow, chain[-1])):
        return []
    source = chain[0].source
    told = {*whole_in_key(chain), *fixed_by_filter(flow, load, source)}
    if source.key:
        return [] if set(source.key) <= told else [_Name(tuple(source[name] for name in source.key))]
    # Without a key, any code or whole number beside the row's key may be that of a document.
    delta = flow.delta_of(source.name)
    others = {
        *told,
        mode_column(flow, load),
        *(each.name for each in [delta and source.find(delta.field)] if each),
    }
    others |= fields_behind(chain, summed).names.intersection(source.key_figures)
    used = fields_behind(chain, chain[-1].target.names).names - fields_behind_key(chain).names
    return [
        _Name((field,), field.name in used)
        for field in source
        if field.name not in others and field.type.kind in ("char", "numc", "text", "int")
    ]


class _Records:
    """Each record as the target's row that it went into, once for each of its names."""

    def __init__(self, request: LoadRequest, names: list[_Name]) -> None:
        flow = request.plan.flow
        self._request, self._names, self._chain = request, names, compile_load(flow, request.load_name)
        source, self._target = self._chain[0].source, self._chain[-1].target
        self._key = [self._target[name] for name in self._target.key]
        behind = fields_behind_key(self._chain).names
        behind = behind or frozenset(field.name for name in self._target.key if (field := source.find(name)))
        self._behind, self._mode = [source[name] for name in behind], mode_column(flow, request.load_name)

    def earlier(self) -> Earlier:
        request, reader = self._request, KeyReader(self._request)
        known, unknown = list[LoadRequest](), list[LoadRequest]()
        for each in in_target(request).filter(written__gt=0).exclude(pk=request.pk):
            is_known = (
                each.has_files and each.source_id == request.source_id and self._has_fields(each, reader)
            )
            (known if is_known else unknown).append(each)
        return Earlier(
            (rows for each in [*known, request] for rows in self.of(each)), self._rows_of(unknown, reader)
        )

    def _has_fields(self, other: LoadRequest, reader: KeyReader) -> bool:
        then = reader.flow_of(other.plan_id)
        needed = {
            field.name for fields in (self._behind, *(n.fields for n in self._names)) for field in fields
        }
        has_key = then.structure(other.target.name).key == self._target.key
        return has_key and needed <= self._earlier_names(other).keys()

    def _earlier_names(self, request: LoadRequest) -> dict[str, str]:
        return earlier_names(request.plan.flow.structure(request.source_name), self._chain[0].source)

    def _rows_of(self, requests: list[LoadRequest], reader: KeyReader) -> Iterator[pa.Array]:
        if requests:
            keys = select_keys(storage(), self._target, filter(None, map(reader.written, requests)))
            with connect(storage()) as database:
                for rows in stream(database, f"FROM ({keys}) WHERE {IS_THERE}"):
                    yield _texts(rows, self._key)

    def of(self, request: LoadRequest, only_deleting: bool = False) -> Iterator[pa.Table]:
        renamed = {old: new for new, old in self._earlier_names(request).items()}
        for package in request.packages.defer("steps", "printed"):
            file = ResultFile.model_validate(package.result) if package.result else None
            may_delete = package.filtered or self._chain[-1].flags or (file and "D" in file.modes)
            if may_delete or not only_deleting:
                staged = storage().read_arrow(package.staged["path"])
                # A field that is gone may have had the name that another has now.
                gone = set(renamed.values()).intersection(staged.column_names) - renamed.keys()
                staged = staged.drop_columns([*gone])
                staged = staged.rename_columns([renamed.get(name, name) for name in staged.column_names])
                yield from self._of_package(package, staged, file, only_deleting)

    def _of_package(
        self, package: DataPackage, staged: pa.Table, file: ResultFile | None, only_deleting: bool
    ) -> Iterator[pa.Table]:
        is_deletion = pc.equal(plain_modes(staged, self._mode), "D")
        passed = pa.array([], pa.int64())
        if file:
            result = read_result(storage(), file)
            result = result.filter(result[RECORD].is_valid())
            passed = contiguous(result[RECORD])
            places, deletes = pc.subtract(passed, 1), pc.equal(contiguous(result[RECORDMODE]), "D")
            if self._chain[-1].flags:
                deletes = pc.or_(deletes, is_deletion.take(places))
            if only_deleting:
                result, places, deletes = (each.filter(deletes) for each in (result, places, deletes))
            yield from self._named(package, staged.take(places), _texts(result, self._key), deletes)
        if package.rejects:
            passed = pa.concat_arrays(
                [passed, contiguous(storage().read_arrow(package.rejects["path"])[RECORD])]
            )
        # A filter on the row's key drops a deletion that lacks it.
        dropped = staged.filter(pc.and_not(is_deletion, pc.is_in(counting(len(staged), 1), passed)))
        dropped = dropped.filter(self._lacks_row(dropped))
        yield from self._named(
            package, dropped, pa.nulls(len(dropped), pa.string()), pa.repeat(True, len(dropped))
        )

    def _named(
        self, package: DataPackage, staged: pa.Table, rows: pa.Array, deletes: pa.Array
    ) -> Iterator[pa.Table]:
        size = len(staged)
        for name in self._names if size else ():
            values = _texts(staged, name.fields)
            columns = {
                "request": pa.repeat(package.request_id, size),
                "position": staged[POSITION],
                "row": rows,
                "name": pa.repeat(name.label, size),
                "value": pc.if_else(pc.equal(values, ""), None, values),
                "deletes": deletes,
                "lacks_row": self._lacks_row(staged),
                "is_attribute": pa.repeat(name.is_attribute, size),
            }
            yield pa.table(columns, RECORDS)

    def _lacks_row(self, staged: pa.Table) -> pa.Array:
        lacks = pa.repeat(False, len(staged))
        for field in self._behind:
            lacks = pc.or_(lacks, pc.equal(_texts(staged, [field]), ""))
        return lacks


def _texts(rows: pa.Table, fields: Sequence[Field]) -> pa.Array:
    if not (fields and rows.num_rows):
        return pa.repeat("", rows.num_rows)
    parts = (contiguous(key_texts(rows, [field])).fill_null("") for field in fields)
    return pc.binary_join_element_wise(*parts, SEPARATOR)
