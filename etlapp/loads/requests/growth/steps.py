"""The steps that a request offers, and what each would change. Importing this is slow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

from etlapp.loads.models import KnownColumns, Light, LoadRequest, StackEntry, State
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.deleting import rollback
from etlapp.loads.requests.growth.columns import digest_of, stamp_of
from etlapp.loads.requests.growth.outgrown import needs_of, padded_fields
from etlapp.loads.requests.holds.needed_files import files_of, objection_to_files
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.safeguards.repeats.duplicates import RECORDS_OVERWRITTEN
from etlapp.modeling import catalog
from etlapp.modeling.activation import check_changes
from etlcore.casting import quoted
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError
from etlcore.growth.adding import adding, field_for, renaming
from etlcore.growth.new_columns import NewColumn
from etlcore.growth.step import Step
from etlcore.growth.widening import widening
from etlcore.messages import EXAMPLES
from etlcore.remedies import ADD_COLUMNS, IGNORE_COLUMNS, RENAME_COLUMN, WIDEN, Action, Remedy, Setting
from etlcore.sources.files.formats.headers import folded
from etlcore.sources.files.spec import file_source
from etlcore.transform.effect import effect_of
from etlcore.transform.lineage import Place
from etlcore.transform.roles import Roles
from etlcore.wider_types import Need, grown

_OFFERED_NAMES = 3


@dataclass(frozen=True)
class Growth:
    """A step, and how the request's own values then get in."""

    step: Step
    summary: str  # Beside its button.
    sequel: str  # What becomes of the rows, in whole sentences.
    way: str = ""  # "run_again", "repost" or "reload". Blank if nothing is loaded.
    deleted: Sequence[LoadRequest] = ()

    @property
    def token(self) -> str:
        """Differs if the preview would."""
        step = self.step
        shown = (
            list(step.fields.values()),
            step.rules,
            step.notes,
            self.way,
            [each.pk for each in self.deleted],
        )
        return sha256(ascii(shown).encode()).hexdigest()[:16]


def growth_offers(request: LoadRequest) -> tuple[list[Action], list[Action]]:
    """Those for outgrown fields, and those for new columns."""
    return _widening_offers(request), _column_offers(request)


def without_emptying(request: LoadRequest, remedies: Sequence[Remedy]) -> list[Remedy]:
    """A field is not left empty while a column that no field takes may be its own."""
    doubted = {("fields", need["gone"], "optional") for need in _needs(request, "gone")}
    return [each for each in remedies if not (isinstance(each, Setting) and each.path[2:] in doubted)]


def _widening_offers(request: LoadRequest) -> list[Action]:
    if request.light == Light.GREEN and not _waiting(request):
        return []
    if not (needs := needs_of(request)) or not (needs := _still_needed(catalog.active_flow(), needs)):
        return []
    if request.light == Light.GREEN and request.decisions.filter(reason=_widening_label(needs)).exists():
        return []
    return [Action(_widening_label(needs), WIDEN)]


def _column_offers(request: LoadRequest) -> list[Action]:
    found = _needs(request, "stamp")
    flow = catalog.active_flow() if found else Flow()
    if not flow.reads_files(source := _source_name(request)):
        return []
    # Once a modeller has added the field, the offer stays for an operator, who loads its values.
    is_open = request.light != Light.GREEN or not _later(request)

    def is_news(header: str) -> bool:
        if field_for(flow, source, header):
            return is_open and (request.light != Light.GREEN or not _why_no_reload(request, flow, flow)[0])
        return not known or folded(header) not in known.headers

    known = KnownColumns.objects.filter(source=request.source_id).first()
    offers, spare = [], []
    for need in (need for need in found if "gone" in need):
        if field := flow.structure(source).find(need["gone"]):
            takers = {name: field_for(flow, source, name) for name in need["names"]}
            own = [name for name, taker in takers.items() if taker == field]
            free = [] if own else [name for name, taker in takers.items() if not taker]
            free = [name for name in free if request.light != Light.GREEN or is_news(name)]
            spare += free
            offers += [
                Action(
                    f"Read {field.name} from the column {quoted(name)}",
                    RENAME_COLUMN,
                    {"field": field.name, "header": name},
                )
                for name in [*filter(is_news, own), *free][:_OFFERED_NAMES]
            ]
    columns = [each for each in _columns(request) if is_news(each.header)]
    if headers := [column.header for column in columns]:
        label = f"Add {_named(headers)} in every layer"
        offers.append(Action(label, ADD_COLUMNS, {"headers": headers}))
        if _has_repeated_keys(request) and not all(column.is_figure for column in columns):
            label += f", and to the key of {request.target.name}"
            offers.append(Action(label, ADD_COLUMNS, {"headers": headers, "to_key": True}))
    headers = list(dict.fromkeys([*headers, *spare]))
    if not all(field_for(flow, source, header) for header in headers):
        offers.append(
            Action(f"Ignore {_named(headers)}, now and later", IGNORE_COLUMNS, {"headers": headers})
        )
    return offers


def _named(headers: Sequence[str]) -> str:
    return f"the column{'s' * (len(headers) > 1)} {_listed(list(map(quoted, headers)))}"


def growth_of(request: LoadRequest, action: Action) -> Growth:
    """Raises LoadlightError if it is not possible."""
    flow = catalog.active_flow()
    growth = _widening(request, flow) if action.name == WIDEN else _for_columns(request, flow, action)
    step = growth.step
    problems = check_changes(step.changes) if step.settings and not step.obstacles else []
    faults = [str(each) for each in problems if not each.is_warning]
    if obstacles := step.obstacles or faults:
        raise LoadlightError(" ".join(obstacles[:3]))
    return growth


def _widening(request: LoadRequest, flow: Flow) -> Growth:
    needs = _still_needed(flow, needs_of(request))
    step = widening(flow, needs, catalog.filled_targets(), _source_name(request), padded_fields())
    owners = dict.fromkeys(need.structure for need in needs)
    outgrown = "; ".join(
        f"{_listed([n.field for n in needs if n.structure == each])} of {each}" for each in owners
    )
    summary = f"The values have outgrown {outgrown}."
    kept = "Rows that are stored keep their values."
    if request.light == Light.GREEN:
        sequel = f"{kept} The error stack of {request.load_name} is reposted, with this request's records."
        return Growth(step, summary, sequel, "repost")
    return Growth(step, summary, f"{kept} {request} runs again.", "run_again")


def _still_needed(flow: Flow, needs: Sequence[Need]) -> list[Need]:
    """The other layers may show that a field of digits is summed, and so must not become a text."""
    roles, kept = Roles(flow), []
    for need in needs:
        field = flow.structure(need.structure).find(need.field)
        if field is None or grown(field.type, need.type) != grown(need.type, field.type):
            continue  # It has been removed since, or has become another kind of field.
        if field.type.is_text and need.type.is_number:
            continue
        if not (
            field.type.is_number
            and need.type.is_text
            and roles.of(Place(need.structure, field.name)) == "figure"
        ):
            kept.append(need)
    return kept


def _widening_label(needs: Sequence[Need]) -> str:
    if len(needs) == 1:
        return f"Make {needs[0].field} {needs[0].type} in every layer"
    return f"Widen {_listed(list(dict.fromkeys(need.field for need in needs)))} in every layer"


def _for_columns(request: LoadRequest, flow: Flow, action: Action) -> Growth:
    source = _source_name(request)
    if action.name == RENAME_COLUMN:
        step, summary = (
            renaming(flow, source, **action.arguments),
            "A column is gone, and this one may be it.",
        )
        earlier = "Rows of earlier requests stay as they are."
    else:
        columns = [each for each in _columns(request) if each.header in action.arguments["headers"]]
        key = flow.structure(request.target.name).key if action.arguments.get("to_key") else ()
        step = adding(flow, source, columns, key)
        summary = f"Earlier files did not have {'them' if columns[1:] else 'it'}."
        earlier = (
            "A new field is empty in the rows of other requests, and for any file that lacks its column."
        )
    growth = Growth(step, summary, "")
    if request.light != Light.GREEN:
        if request.is_extracted and (objection := _objection_to_rereading(request, flow)):
            raise LoadlightError(objection)
        return replace(growth, sequel=f"{request} reads its files again. {earlier}", way="run_again")
    reason, deleted = _why_no_reload(request, flow, step.after)
    if reason:
        sequel = f"{reason} So its rows stay without the values, which come with the next file."
        return replace(growth, sequel=f"{sequel} {earlier}")
    sequel = f"A new request reads the files of request {request.pk} again, and overwrites its rows."
    if deleted:
        sequel = (
            f"{request.target.name} adds rows up, so request {request.pk} is deleted, and a new one "
            "reads its files again. Nothing counts twice."
        )
    if deleted[1:]:
        sequel += " The requests that have fetched its rows go with it, so run their loads again afterwards."
    return replace(growth, sequel=f"{sequel} {earlier}", way="reload", deleted=deleted)


def _why_no_reload(request: LoadRequest, flow: Flow, after: Flow) -> tuple[str, list[LoadRequest]]:
    """Without a reason, it also gives the requests that would have to go for it."""
    load, target = request.load, request.target.name
    if not (load and load.active_id and Route.of_load(load, flow) == Route.of(request)):
        return "This request's load has another source or target by now.", []
    if flow.loads[load.name].mode != request.mode:
        return "This request's load has another mode by now.", []
    if later := _later(request):
        return f"{later} has come into {target} after this request.", []
    if request.mode == "delta" and not _is_at_pointer(request):
        return "The pointer has been moved since this request.", []
    if objection := _objection_to_rereading(request, flow):
        return objection, []
    source = file_source(after, _source_name(request))
    assert source
    trial = request.findings.filter(need__tried=digest_of(source)).first()
    if trial and trial.need["fault"]:
        return f"With the new field, this request would not be green. {trial.need['fault']}", []
    if not effect_of(flow, load.name).accumulates:
        return "", []
    return _why_no_deletion(request, is_tried=trial is not None)


def _why_no_deletion(request: LoadRequest, is_tried: bool) -> tuple[str, list[LoadRequest]]:
    if request.target.kind != "stores":
        return f"{request.target.name} would get the rows of this request twice.", []
    if not is_tried:
        return "This request is not deleted, as it is not known whether its files would then load.", []
    others = [each.request for each in rollback.preview(request.pk)]
    for other in others:
        if other.target.kind != "stores" or not other.source_store_id or other.mode == REPOST:
            return (
                f"Deleting this request would also delete request {other.pk} into {other.target.name}.",
                [],
            )
    return "", [request, *others]


def _is_at_pointer(request: LoadRequest) -> bool:
    move = positions.moves_in_force(Route.of(request)).last()
    return move is not None and move.request_id == request.pk


def _objection_to_rereading(request: LoadRequest, flow: Flow) -> str:
    source = file_source(flow, _source_name(request))
    assert source
    if request.mode == "delta":
        return objection_to_files(request, source, files_of([request]))
    is_same = request.findings.filter(need__stamp=stamp_of(source, request.file)).exists()
    return "" if is_same else "The files of this request have been changed or moved since."


def _columns(request: LoadRequest) -> list[NewColumn]:
    return [NewColumn(**need["column"]) for need in _needs(request, "column")]


def _needs(request: LoadRequest, key: str) -> list[Any]:
    return list(request.findings.filter(need__has_key=key).order_by("pk").values_list("need", flat=True))


def _later(request: LoadRequest) -> LoadRequest | None:
    later = request.target.received_requests.filter(pk__gt=request.pk).exclude(state__in=Light.RED.states)
    return later.order_by("pk").first()


def _waiting(request: LoadRequest) -> bool:
    own = Route.of(request).filter("request__") if request.mode == REPOST else {"request": request.pk}
    return bool(request.rejected) and StackEntry.objects.waiting().filter(**own).exists()


def _has_repeated_keys(request: LoadRequest) -> bool:
    kind = {"message_id": RECORDS_OVERWRITTEN.id, "number": RECORDS_OVERWRITTEN.number}
    is_store = request.state == State.HELD and request.target.kind == "stores"
    return is_store and request.message_counts.filter(**kind).exists()


def _source_name(request: LoadRequest) -> str:
    return request.source.name if request.source else ""


def _listed(names: Sequence[str]) -> str:
    if names[EXAMPLES:]:
        return f"{', '.join(names[:EXAMPLES])} and {len(names) - EXAMPLES:,} more"
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
