from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from etlapp.loads import warehouse
from etlapp.loads.models import LoadRequest
from etlapp.loads.requests.edits import edit_row
from etlapp.modeling.models import Definition
from etlcore.errors import LoadlightError
from etlcore.stores.reader import StoreReader
from monitor.forms.rows import RowForm, find_row


def row_form(request: HttpRequest, name: str) -> HttpResponse:
    """Adds a row or, if the address holds a key, changes or deletes that one."""
    get_object_or_404(Definition, kind="stores", name=name, builtin=True)
    reader = warehouse.present()[name]
    key = {field: request.GET[field] for field in reader.structure.key if field in request.GET}
    stored = _stored_row(reader, key) if key else None
    form = RowForm(request.POST if request.method == "POST" else None, reader, stored)
    user = request.user.get_username()
    try:
        if stored and "delete" in request.POST:
            return _to_store(name, edit_row(name, key, user, delete=True))
        if form.is_valid():
            return _to_store(name, edit_row(name, form.cleaned_data, user))
    except LoadlightError as error:
        form.add_error(None, str(error))
    return render(request, "monitor/stores/row.html", {"name": name, "form": form})


def _stored_row(reader: StoreReader, key: dict[str, str]) -> dict[str, str]:
    if len(key) == len(reader.structure.key) and (row := find_row(reader, key)):
        return row
    raise Http404


def _to_store(name: str, edit: LoadRequest) -> HttpResponse:
    return redirect(f"{reverse('monitor:store', args=[name])}?edit={edit.pk}")
