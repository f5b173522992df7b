"""Which files a request's files are new versions of, going by their names alone."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from etlapp.loads.models import Decision, LoadRequest
from etlapp.loads.requests.pointers.positions import kept_name
from etlapp.loads.steps.safeguards.files.late_files import file_deltas
from etlapp.loads.steps.safeguards.pointers.stand_ins import inherited_files, inits_without_data, passed_files
from etlcore.publishing.repeats.contents import Content, Match
from etlcore.sources.files.choosing.file_versions import Version, superseded
from etlcore.sources.files.choosing.replaced_files import Replacement
from etlcore.sources.files.scope import files_in


def earlier_versions(
    request: LoadRequest, own: Sequence[Content], earlier: Iterable[tuple[int, Content]]
) -> list[tuple[int, Match]]:
    """Each with the number of the request that has read it, which may be this one."""
    by_name = {content.name: content for content in own}
    if not any(Version.of(name).rank for name in by_name):
        return []
    paths = _paths(request) or list(by_name)
    outdated = superseded(paths)
    found = [
        (request.pk, _match(by_name[kept_name(old)], by_name[kept_name(new)]))
        for old, new in outdated.items()
        if kept_name(old) in by_name and kept_name(new) in by_name
    ]
    loaded: dict[str, list[tuple[int, Content]]] = {}
    for number, content in sorted(earlier, key=lambda each: (each[0], Version.of(each[1].name).rank)):
        loaded.setdefault(Version.of(content.name).base, []).append((number, content))
    for path in (path for path in paths if path not in outdated):
        version = Version.of(name := kept_name(path))
        if version.rank and name in by_name:
            namesakes = reversed(loaded.get(version.base, []))
            last = next((each for each in namesakes if _may_lie_beside(path, *each)), None)
            if last and last[1].name != name and not _has_made_way(request, *last):
                found.append((last[0], _match(last[1], by_name[name])))
    return found


def replaced_versions(request: LoadRequest) -> list[Replacement]:
    """The loaded files of which a delta brings a later version, unless it reads them again too."""
    own = {file.path: file for file in files_in(request.bounds)}
    if not any(Version.of(path).rank for path in own):
        return []
    deltas = file_deltas(request, with_given=True).values_list("file", "bounds")
    earlier = [(full.file, files) for full, files in inherited_files(request).items()]
    earlier += ((name, files_in(bounds)) for name, bounds in deltas)
    # Only its digest can keep a file from being read again.
    passed = {file.path: file for file in passed_files(inits_without_data(request))}
    read = (file for _, files in earlier for file in files)
    loaded = {file.path: file if file.sha256 else passed.get(file.path, file) for file in read}
    new = {path for path, file in own.items() if path not in loaded or loaded[path].sha256 != file.sha256}
    found = superseded([*loaded, *own])
    # The folder of a file that was uploaded or chosen means nothing. Of namesakes, the last is meant.
    given = {
        file.path for name, files in [*earlier, (request.file, [*own.values()])] if name for file in files
    }
    by_name = {Path(path).name: path for path in [*loaded, *own]}
    pairs = ((by_name[old], by_name[last]) for old, last in superseded(by_name).items())
    found |= {old: last for old, last in pairs if given & {old, last}}
    return [
        Replacement(loaded[old], own[last]) for old, last in found.items() if last in new and old not in own
    ]


def lie_apart(request: LoadRequest, number: int, match: Match) -> bool:
    """Whether the two files are known to be in different folders."""
    paths = [path for path in _paths(request) if kept_name(path) == match.name]
    return bool(paths) and not any(_may_lie_beside(path, number, match.earlier) for path in paths)


def _match(old: Content, new: Content) -> Match:
    return Match(old, new.name, min(old.records, new.records), "version")


def _has_made_way(request: LoadRequest, number: int, content: Content) -> bool:
    """Where each delivery gets the same name, only the last is meant, also once that has been deleted."""
    return LoadRequest.objects.filter(
        pk__gt=number,
        target=request.target_id,
        contents__name=content.name,
        decisions__action=Decision.Action.DELETE,
        decisions__made_at__gte=request.started_at,
    ).exists()


def _paths(request: LoadRequest) -> list[str]:
    """Only a delta notes them, and the folder of an upload means nothing."""
    return [] if request.file else [file.path for file in files_in(request.bounds)]


def _may_lie_beside(path: str, number: int, content: Content) -> bool:
    """A folder for each month or company may have files of the same names."""
    if not (folder := Path(path).parent).parts:
        return True
    others = _paths(LoadRequest.objects.get(pk=number))
    return not others or any(
        Path(each).parent == folder for each in others if kept_name(each) == content.name
    )
