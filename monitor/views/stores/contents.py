from dataclasses import replace
from tempfile import TemporaryFile
from typing import Any
from urllib.parse import urlencode

from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponseBase

from etlapp.access import audit
from etlapp.loads import warehouse
from etlapp.loads.models import LoadRequest
from etlapp.ui.finding import active_or_404
from etlapp.ui.live import live_page
from etlapp.ui.query import asked_number
from etlcore.errors import LoadlightError
from etlcore.formulas.reference.amounts import AmountWriter
from etlcore.stores.browsing import FILTER_HELP, browse, scan_browsed
from etlcore.stores.reader import StoreReader
from monitor.stores import export, grid
from monitor.views.stores.pages import TABS

ROWS_ON_A_PAGE = 50
FILTER_PREFIX = "f."


def contents(request: HttpRequest, name: str, changes: bool = False) -> HttpResponseBase:
    store = active_or_404("stores", name)
    # Read before the rows, so that an edit never shows as published above rows that lack it.
    edit = LoadRequest.objects.filter(pk=asked_number(request, "edit"), target=store).first()
    reader = warehouse.present()[name]
    view = _view(request, changes)
    context = {"store": store, "tabs": TABS, "run": edit, "changes": changes, "filter_help": FILTER_HELP}
    try:
        if (extension := request.GET.get("export")) in export.WRITERS:
            download = _download(reader, view, str(extension))
            filters = ", ".join(f"{field} {text}" for field, text in view["filters"].items())
            detail = f"{download.filename}, filtered by {filters}" if filters else download.filename
            audit.record_export(request.user.get_username(), f'store "{name}"', detail)
            return download
        context |= _page(reader, view, asked_number(request, "page", 1))
    except LoadlightError as error:
        context["refusal"] = str(error)
    context |= {
        "columns": _columns(reader, view),
        "removal_query": urlencode({FILTER_PREFIX + f: t for f, t in view["filters"].items() if not changes}),
        "is_filtered": bool(view["filters"]),
        "is_editable": store.builtin and not changes,
        "excel_rows": export.EXCEL_ROWS,
    }
    return live_page(request, "monitor/stores/contents.html", context)


def typed_filters(request: HttpRequest) -> dict[str, str]:
    typed = {key: request.GET.get(key, "") for key in request.GET if key.startswith(FILTER_PREFIX)}
    return {key.removeprefix(FILTER_PREFIX): text for key, text in typed.items() if text}


def _view(request: HttpRequest, changes: bool) -> dict[str, Any]:
    """The arguments that choose and order the rows."""
    return {
        "changes": changes,
        "filters": typed_filters(request),
        "sort": request.GET.get("sort", ""),
        "descending": request.GET.get("order") == "descending",
    }


def _column_names(reader: StoreReader, view: dict[str, Any]) -> list[str]:
    """The record mode comes first, as it says how to read the rest of a row."""
    return [*reader.extra_columns(view["changes"]).values(), *reader.structure.names]


def _columns(reader: StoreReader, view: dict[str, Any]) -> list[dict[str, Any]]:
    order = "descending" if view["descending"] else "ascending"
    return [
        {
            "name": name,
            "field": reader.structure.find(name),
            "is_key": name in reader.structure.key,
            "filter": view["filters"].get(name, ""),
            "order": order if name == view["sort"] else "",
        }
        for name in _column_names(reader, view)
    ]


def _page(reader: StoreReader, view: dict[str, Any], number: int) -> dict[str, Any]:
    browsed = browse(reader, **view, offset=(number - 1) * ROWS_ON_A_PAGE, limit=ROWS_ON_A_PAGE)
    page = Paginator(range(browsed.count), ROWS_ON_A_PAGE).get_page(number)
    if page.number != number:
        return _page(reader, view, page.number)
    browsed = replace(browsed, rows=browsed.rows.select(_column_names(reader, view)))
    amounts = AmountWriter(warehouse.present()["TCURX"].read())
    return {
        "page": page,
        "rows": grid.body_rows(browsed.rows, reader.structure, amounts),
        "totals": grid.total_rows(browsed, reader.structure, amounts),
    }


def _download(reader: StoreReader, view: dict[str, Any], extension: str) -> FileResponse:
    if extension == "xlsx" and browse(reader, **view, limit=0).count > export.EXCEL_ROWS:
        raise LoadlightError(f"A workbook takes up to {export.EXCEL_ROWS:,} rows. Filter, or export as CSV.")
    tables = scan_browsed(reader, **view)
    schema = next(tables).schema
    file = TemporaryFile()  # noqa: SIM115  The response closes it.
    try:
        export.WRITERS[extension](file, schema, tables)
    except BaseException:
        file.close()
        raise
    file.seek(0)
    name = f"{reader.structure.name}{'__changes' if view['changes'] else ''}.{extension}"
    return FileResponse(file, as_attachment=True, filename=name)
