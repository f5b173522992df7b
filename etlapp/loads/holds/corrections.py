"""Which loaded files the files of a held delta take the place of."""

from collections.abc import Sequence

from django.db.models import QuerySet

from etlapp.loads import pointers
from etlapp.loads.holds.needed_files import Needed, files_of, name_of
from etlapp.loads.models import LoadRequest
from etlapp.loads.routes import Route
from etlcore.extraction.known_files import File

Named = Sequence[tuple[int, str, str]]  # An earlier request, the name of its file, and the new file's name.


def corrections(request: LoadRequest, among: QuerySet[LoadRequest], named: Named) -> dict[Needed, File]:
    """Unless they are named, what each file brought last time. Its still earlier contents were deliveries."""
    own = [file for _, file in files_of([request])]
    loaded = files_of(among.filter(mode="delta").order_by("pk"))
    if named:
        by_name = {pointers.kept_name(file.path): file for file in own}
        new = {(number, old): by_name[name] for number, old, name in named}
        keys = {each: (each[0], pointers.kept_name(each[1].path)) for each in loaded}
        return {each: new[key] for each, key in keys.items() if key in new}

    def place(file: File) -> str:
        return name_of(file) if request.is_upload else file.path

    empty = pointers.empty_files(Route.of(request))
    last = {place(file): (number, file) for number, file in loaded if file.sha256 not in empty}
    return {last[place(file)]: file for file in own if place(file) in last}
