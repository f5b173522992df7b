"""Which loaded files the files of a held delta take the place of."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from django.db.models import QuerySet

from etlapp.loads.models import LoadRequest
from etlapp.loads.requests.holds.needed_files import Needed, files_of
from etlapp.loads.requests.pointers import positions
from etlapp.loads.requests.pointers.routes import Route
from etlcore.sources.files.choosing.file_versions import superseded
from etlcore.sources.files.choosing.known_files import File
from etlcore.sources.files.choosing.replaced_files import Replacement
from etlcore.sources.files.scope import files_in
from etlcore.sources.files.source_file import file_name

Named = Sequence[tuple[int, str, str]]  # An earlier request, the name of its file, and the new file's name.


def corrections(request: LoadRequest, among: QuerySet[LoadRequest], named: Named) -> dict[Needed, File]:
    """Unless they are named, what each file brought last time. Its still earlier contents were deliveries."""
    own = [file for _, file in files_of([request])]
    # An init without data stands for the full loads that have read its files.
    deltas = among.filter(mode="delta").order_by("pk")
    loaded = [(each.pk, file) for each in deltas for file in files_in(each.bounds)]
    if named:
        return _by_name(own, loaded, named)

    def place(file: File) -> str:
        return file_name(file.path) if request.is_upload else file.path

    empty = positions.empty_files(Route.of(request))
    last = {place(file): (number, file) for number, file in loaded if file.sha256 not in empty}
    return {last[place(file)]: file for file in own if place(file) in last}


def outdated_versions(request: LoadRequest) -> list[Replacement]:
    """The request's own files of which it has a later version too."""
    own = {file.path: file for _, file in files_of([request])}
    return [Replacement(own[old], own[new]) for old, new in superseded(own).items()]


def _by_name(own: Sequence[File], loaded: Sequence[Needed], named: Named) -> dict[Needed, File]:
    """Of namesakes in several folders, only those are meant that lie beside a new file, if any do."""
    news, olds = defaultdict(list), defaultdict(list)
    for file in own:
        news[positions.kept_name(file.path)].append(file)
    for number, file in loaded:
        olds[number, positions.kept_name(file.path)].append(file)
    found: dict[Needed, File] = {}
    for number, old_name, name in named:
        pairs = [(old, new) for old in olds[number, old_name] for new in news[name]]
        beside = [(old, new) for old, new in pairs if Path(old.path).parent == Path(new.path).parent]
        found |= {(number, old): new for old, new in beside or pairs}
    return found
