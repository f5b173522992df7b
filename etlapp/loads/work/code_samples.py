"""A few codes of each text field, which a request keeps so that later files can be compared with its own."""

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.models import LoadRequest, StoreVersion
from etlapp.loads.models.requests import REPOST
from etlapp.loads.warehouse import Snapshots, storage
from etlapp.loads.work.key_changes import in_target
from etlapp.loads.work.staged import staged_paths
from etlcore.columns import contiguous
from etlcore.fields import FILE
from etlcore.fitting import as_text
from etlcore.settlement.codes import Sample, smallest_codes
from etlcore.stores.database import connect, quote_all
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import copied_fields

_NOTED = "codes"  # In a request's bounds: pairs of a field and a sample, for its first and its last file.
_REMEMBERED_REQUESTS = 12
_STORED_ROWS = 50_000

Samples = dict[str, list[Sample]]  # By the source's field, the latest last.


def note_codes(request: LoadRequest) -> None:
    if reads_files(request):
        request.bounds = (request.bounds or {}) | {_NOTED: _sampled(request)}


def reads_files(request: LoadRequest) -> bool:
    return getattr(request.plan.flow.sources.get(request.source_name), "type", "") == "file"


def own_codes(request: LoadRequest) -> Samples:
    return _by_field((request.bounds or {}).get(_NOTED, []))


def earlier_codes(request: LoadRequest) -> Samples:
    """Of the same source in its target. If a request has noted none, its files or the store tell."""
    same = in_target(request).filter(source=request.source_id, written__gt=0).exclude(mode=REPOST)
    pairs: list[tuple[str, Sample]] = []
    for each in same.order_by("-pk")[:_REMEMBERED_REQUESTS]:
        if _NOTED in (each.bounds or {}):
            pairs[:0] = each.bounds[_NOTED]
        elif not pairs:
            return _by_field(_sampled(each) if each.has_files else _in_store(request))
    return _by_field(pairs)


def sampled_packages(request: LoadRequest) -> list[str]:
    paths = staged_paths(request)
    return list(dict.fromkeys(paths[:1] + paths[-1:]))


def _sampled(request: LoadRequest) -> list[tuple[str, Sample]]:
    if request.mode == REPOST:
        return []
    rules = compile_load(request.plan.flow, request.load_name)[0]
    names = [f.name for f in rules.source if f.type.kind in ("char", "text") and rules.may_read(f.name)]
    packages = [storage().read_arrow(path, [*names, FILE]) for path in sampled_packages(request) if names]
    if not (packages := [rows for rows in packages if rows.num_rows]):
        return []
    pairs: list[tuple[str, Sample]] = []
    for file in dict.fromkeys((packages[0][FILE][0].as_py(), packages[-1][FILE][-1].as_py())):
        own = [(rows, pc.equal(as_text(rows[FILE]), file)) for rows in packages]
        for name in names:
            cells = pa.chunked_array([contiguous(as_text(rows[name])).filter(is_own) for rows, is_own in own])
            pairs += [(name, codes)] if (codes := smallest_codes(contiguous(cells))) else []
    return pairs


def _in_store(request: LoadRequest) -> list[tuple[str, Sample]]:
    flow, name = request.plan.flow, request.target.name
    if name not in flow.stores:
        return []
    texts = [field.name for field in flow.structure(name) if field.type.kind in ("char", "text")]
    if not (copied := copied_fields(compile_load(flow, request.load_name), texts)):
        return []
    with connect(storage()) as database:
        stored = Snapshots(flow, StoreVersion.present_id())[name].select(database)
        rows = database.sql(
            f"SELECT {quote_all(copied)} FROM ({stored}) LIMIT {_STORED_ROWS}"
        ).to_arrow_table()
    return [(origin, smallest_codes(contiguous(rows[field]))) for field, origin in copied.items()]


def _by_field(pairs: list[tuple[str, Sample]]) -> Samples:
    found: Samples = {}
    for name, sample in pairs:
        found.setdefault(name, []).append(sample)
    return found
