"""Which earlier requests have read the records that a request reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from itertools import chain
from operator import itemgetter

from django.db.models import Count, QuerySet

from etlapp.loads.models import Light, LoadRequest, ReadContent, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.journal import storable
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.safeguards.appended.inbound_layer import as_read_onward
from etlapp.loads.steps.safeguards.files.file_versions import earlier_versions, lie_apart
from etlapp.loads.steps.staged import has_several_members, staged_paths
from etlapp.loads.warehouse import storage
from etlcore.fields import Structure
from etlcore.publishing.files.undated_files import UndatedFiles
from etlcore.publishing.repeats.contents import (
    Content,
    Hashes,
    Match,
    compared_columns,
    describing_columns,
    is_dated,
    key_columns,
    names_period,
)
from etlcore.sources.files.source_file import outer_name
from etlcore.storage.duckdb_connection import connect

Earlier = list[tuple[int, Content]]  # Each with its request's number.
Found = tuple[int, Match]  # With the earlier request's number.

_MOST_SUSPECTS = 10  # Each is read again.
_NO_AMOUNTS = ""  # Among a kept content's columns, it marks one that leaves the amounts out.
_MEMBER = "\x1f"  # And this one that is a member of the archive which it is named after.


def contents_of(context: RunContext) -> list[ReadContent]:
    """To be kept, so that later requests can be compared with it."""
    request = context.request
    if request.mode == REPOST and not is_dated(_source(request)):
        return []  # A few records without a date may come again by chance.
    with _hashes(request, _columns(request)) as hashes:
        contents = _to_keep(context, hashes)
    if request.mode == REPOST:
        return contents
    return contents + _compare_keys(context, [])[0] + _compare_without_amounts(context, {}, [])[0]


def compare_contents(
    context: RunContext, earlier: QuerySet[LoadRequest]
) -> tuple[list[ReadContent], list[Found]]:
    """The request's own contents, to be kept, and those that come again, by the request that read them."""
    request = context.request
    own, last = _columns(request), earlier.exclude(mode=REPOST).order_by("pk").last()
    by_columns, described, members = _kept(earlier, own)
    known = {number for contents in by_columns.values() for number, _ in contents}
    matches: list[Found] = []
    for other in _likely_the_same(request, earlier, known):
        shared = tuple(column for column in _columns(other) if column in own)
        if other.has_files and shared:
            with _hashes(other, shared) as hashes:
                by_columns[shared] += ((other.pk, content) for content in hashes.contents)
        elif other.read == request.read:
            matches.append((other.pk, Match(Content("", other.read, ""), "", other.read, "as many")))
    keyed = by_columns.pop(key, []) if (key := _key(request)) else []
    for columns, contents in by_columns.items():
        with _hashes(request, columns) as hashes:
            found = hashes.matches([content for _, content in contents])
            matches += _loaded(
                hashes, columns, [(contents[index][0], match) for index, match in found.items()]
            )
            if columns == own:
                present = hashes.contents
                if len(hashes.contents) > 1:
                    matches += ((request.pk, match) for match in hashes.copies())
                to_keep = _to_keep(context, hashes)
                recent = earlier.filter(pk__gte=last.pk if last else 0, has_files=True)
                matches += [] if matches else _without_hashes(request, recent, contents, hashes)
    own_members, same_members = _compare_members(request, present, by_columns[own], members[own])
    matches += same_members
    keys, same_keys = _compare_keys(context, keyed)
    met = {number for number, _ in matches}
    matches += (each for each in same_keys if each[0] not in met)
    compared = {number for number, content in keyed if content.hash_files}
    matches = matches or _with_same_keys(request, last, to_keep, by_columns[own], compared)
    unhashed = _not_described(earlier, described, _as_long(to_keep, by_columns[own]))
    descriptions, corrected = _compare_without_amounts(context, described, unhashed, with_copies=True)
    if undated := undated_files(request):
        corrected = _suspect(request, undated, corrected)
    matches = _fullest(request, [*matches, *corrected])
    if undated and request.settings.repeats == "recurring":
        matches = [each for each in matches if each in same_members or not undated.may_recur(each[1])]
    versions = earlier_versions(request, present, chain(*by_columns.values()))
    return to_keep + keys + descriptions + own_members, _with_versions(request, matches, versions)


def undated_files(request: LoadRequest) -> UndatedFiles | None:
    """None unless it reads files whose records do not say which day or period they belong to."""
    source = _source(request)
    if not request.reads_files or is_dated(source):
        return None
    columns = describing_columns(request.plan.flow, request.load_name)
    if _has_period(request, columns):
        return None
    loaded = ReadContent.objects.filter(request__load=request.load_id, request__state__in=Light.GREEN.states)
    counted = loaded.order_by().values("name").annotate(times=Count("request", distinct=True))
    files = UndatedFiles.of(source.names, counted.filter(times__gt=1).values_list("name", flat=True))
    # Where a later layer keeps each key's last version, documents are meant to come again.
    return replace(files, has_documents=False) if files.has_documents and as_read_onward(request) else files


def _suspect(request: LoadRequest, undated: UndatedFiles, corrected: list[Found]) -> list[Found]:
    """Next month's file may describe the same, so of a file's earlier likes only the last one counts."""
    last = {
        match.name: (number, match)
        for number, match in sorted(corrected, key=itemgetter(0))
        if undated.may_correct(match.earlier.name, match.name) and not lie_apart(request, number, match)
    }
    return corrected if undated.has_documents else list(last.values())


def record_of(request: LoadRequest, match: Match) -> str:
    """An example of what comes again."""
    if match.likeness not in ("same", "partly", "corrected"):
        return ""
    columns = _describing(request) if match.likeness == "corrected" else _columns(request)
    with _hashes(request, columns) as hashes:
        return hashes.example(match)


def repeated_files(request: LoadRequest, other: LoadRequest) -> set[str]:
    """The files that repeat half of the records of their namesake in the other request, or have no others."""
    if not (columns := [column for column in _columns(request) if column in _columns(other)]):
        return set()
    with _hashes(request, columns) as hashes:
        sizes = {content.name: content.records for content in hashes.contents}
        return {
            match.name
            for _, match in _shared(hashes, columns, [other])
            if match.name == match.earlier.name
            and match.records >= min(match.earlier.records / 2, sizes[match.name])
        }


def _kept(earlier: QuerySet[LoadRequest], own: tuple[str, ...]) -> list[dict[tuple[str, ...], Earlier]]:
    """By their columns: the contents of whole files, those without the amounts, and those of members."""
    whole: dict[tuple[str, ...], Earlier] = defaultdict(list, {own: []})
    marked: dict[str, dict[tuple[str, ...], Earlier]] = defaultdict(lambda: defaultdict(list))
    rows = ReadContent.objects.filter(request__in=earlier)
    for number, columns, *kept in rows.values_list("request", "columns", *(f.name for f in fields(Content))):
        if set(columns) <= set(own):
            whole[tuple(columns)].append((number, Content(*kept)))
        elif set(columns[:-1]) <= set(own):
            marked[columns[-1]][tuple(columns[:-1])].append((number, Content(*kept)))
    return [whole, marked[_NO_AMOUNTS], marked[_MEMBER]]


def _without_hashes(
    request: LoadRequest, recent: QuerySet[LoadRequest], known: Earlier, hashes: Hashes
) -> list[Found]:
    """Any record counts that was reposted since the last delivery, or that has a date and was part of it."""
    if not is_dated(_source(request)):
        recent = recent.filter(mode=REPOST)
    counted = {number for number, content in known if content.hash_files or not content.sample}
    return _shared(hashes, _columns(request), (other for other in recent if other.pk not in counted))


def _compare_members(
    request: LoadRequest, own: list[Content], files: Earlier, members: Earlier
) -> tuple[list[ReadContent], list[Found]]:
    """A member that comes again may be too small a part of its archive to show in the archive's content."""
    columns, to_keep, found = _columns(request), list[ReadContent](), list[Found]()
    if has_several_members(request):
        with _hashes(request, columns, by_member=True) as hashes:
            own, found = hashes.contents, [(request.pk, match) for match in hashes.copies()]
        kept = ((storable(outer_name(each.name)), each.records, each.digest) for each in own)
        to_keep = [
            ReadContent(request=request, columns=(*columns, _MEMBER), **asdict(Content(*each)))
            for each in kept
        ]
    elif not members:
        return [], []
    # Two whole files have been compared already, with regard to their discarded records.
    earlier = [*members, *files] if to_keep else members
    names = {each.digest: outer_name(each.name) for each in own}
    whole, again = {(number, each.name): each for number, each in files}, dict[tuple[int, str], Match]()
    for number, each in earlier:
        if each.digest in names and (file := whole.get((number, each.name))):
            records = each.records + (met.records if (met := again.get((number, each.name))) else 0)
            again[number, each.name] = Match(file, names[each.digest], min(records, file.records), "partly")
    return to_keep, found + [(number, match) for (number, _), match in again.items()]


def _compare_keys(context: RunContext, earlier: Earlier) -> tuple[list[ReadContent], list[Found]]:
    """A query's or an extractor's key says that it is the same row, whatever its values."""
    if not (key := _key(context.request)):
        return [], []
    with _hashes(context.request, key) as hashes:
        found = hashes.matches([content for _, content in earlier])
        loaded = _loaded(hashes, key, [(earlier[index][0], match) for index, match in found.items()])
        to_keep = _to_keep(context, hashes, "hashes-of-keys", key)
    return to_keep, [(number, replace(match, likeness="keys")) for number, match in loaded]


def _with_same_keys(
    request: LoadRequest,
    last: LoadRequest | None,
    own: list[ReadContent],
    earlier: Earlier,
    compared: set[int],
) -> list[Found]:
    """For requests whose keys were not `compared`, as when the source had another key or none."""
    columns = key_columns(_source(request))
    if not (columns and last and last.has_files):
        return []
    others = [each for each in dict.fromkeys([last, *_as_long(own, earlier)]) if each.pk not in compared]
    if not others:
        return []
    with _hashes(request, columns) as hashes:
        found = _shared(hashes, columns, others)
    return [(number, replace(match, likeness="keys")) for number, match in found]


def _loaded(hashes: Hashes, columns: Sequence[str], found: list[Found]) -> list[Found]:
    """Without the files of which only discarded records come again, as those never reached the target."""
    discarded = StackEntry.objects.filter(request__in={number for number, _ in found}, is_discarded=True)
    positions: dict[int, list[int]] = defaultdict(list)
    for number, position in discarded.filter(request__has_files=True).values_list("request", "position"):
        positions[number].append(position)
    supplied = {
        (other.pk, match.earlier.name, match.name): match.records
        for other in LoadRequest.objects.filter(pk__in=positions)
        if set(columns) <= set(_columns(other))
        for match in hashes.shared_with(staged_paths(other), _source(other), positions[other.pk])
    }
    return [
        (number, match)
        for number, match in found
        if match.records > supplied.get((number, match.earlier.name, match.name), -1)
    ]


def _shared(hashes: Hashes, columns: Sequence[str], others: Iterable[LoadRequest]) -> list[Found]:
    return [
        (other.pk, match)
        for other in others
        if set(columns) <= set(_columns(other))
        for match in hashes.shared_with(staged_paths(other), _source(other))
    ]


def _compare_without_amounts(
    context: RunContext,
    earlier: dict[tuple[str, ...], Earlier],
    unhashed: Iterable[LoadRequest],
    with_copies: bool = False,
) -> tuple[list[ReadContent], list[Found]]:
    """A wrong factor, sign or rate changes every record of a file, and leaves all but its amounts."""
    request = context.request
    if not (own := _describing(request)):
        return [], []
    corrected, undated = list[Found](), undated_files(request)
    for columns in dict.fromkeys([own, *earlier]):
        contents = earlier.get(columns, [])
        with _hashes(request, columns, _has_period(request, columns)) as hashes:
            if undated:
                contents = [
                    (number, content)
                    for number, content in contents
                    if any(undated.may_correct(content.name, each.name) for each in hashes.contents)
                ]
            matches = hashes.matches([content for _, content in contents])
            found = [(contents[index][0], match) for index, match in matches.items()]
            if columns == own:
                to_keep = _to_keep(context, hashes, "hashes-without-amounts", (*own, _NO_AMOUNTS))
                found += _shared(hashes, own, unhashed)
                if with_copies and len(hashes.contents) > 1:
                    found += ((request.pk, match) for match in hashes.copies())
            found = _loaded(hashes, columns, found)
            most = hashes.corrections([match for _, match in found])
            corrected += ((found[index][0], match) for index, match in most.items())
    return to_keep, corrected


def _not_described(
    earlier: QuerySet[LoadRequest], described: dict[tuple[str, ...], Earlier], as_long: list[LoadRequest]
) -> Iterator[LoadRequest]:
    """The likeliest of those that have kept no hashes without the amounts, as in an earlier release."""
    known = {number for contents in described.values() for number, _ in contents}
    latest = earlier.filter(has_files=True).order_by("-pk")[:_MOST_SUSPECTS]
    for other in dict.fromkeys([*latest, *as_long]):
        if other.pk not in known and other.mode != REPOST:
            yield other


def _fullest(request: LoadRequest, matches: Iterable[Found]) -> list[Found]:
    """For each earlier file, and each copy within the request, the match that covers the most records."""
    best: dict[tuple[int, str], Found] = {}
    for number, match in matches:
        file = _file(request, number, match)
        if file not in best or match.records > best[file][1].records:
            best[file] = number, match
    return list(best.values())


def _with_versions(request: LoadRequest, matches: list[Found], versions: list[Found]) -> list[Found]:
    """A name counts where the records do not show by themselves that most of the file comes again."""
    shown = {
        (number, match.earlier.name, match.name)
        for number, match in matches
        if number == request.pk or 2 * match.records >= match.earlier.records
    }
    named = [(n, match) for n, match in versions if (n, match.earlier.name, match.name) not in shown]
    return list({_file(request, *each): each for each in (*matches, *named)}.values())


def _file(request: LoadRequest, number: int, match: Match) -> tuple[int, str]:
    return number, match.name if number == request.pk else match.earlier.name


def _as_long(own: list[ReadContent], earlier: Earlier) -> list[LoadRequest]:
    sizes = {content.records for content in own}
    numbers = {number for number, content in earlier if content.records in sizes}
    return list(LoadRequest.objects.filter(pk__in=numbers, has_files=True).order_by("-pk")[:_MOST_SUSPECTS])


def _likely_the_same(
    request: LoadRequest, earlier: QuerySet[LoadRequest], known: set[int]
) -> list[LoadRequest]:
    """Of those with no contents to compare, as when the source lost a field. Reading all takes too long."""
    rows = list(earlier.order_by("pk").values_list("pk", "load", "read", "has_files"))
    last_own = [number for number, load, *_ in rows if load == request.load_id][-1:]
    as_long = [number for number, _, read, has_files in rows if has_files and read == request.read]
    return list(LoadRequest.objects.filter(pk__in={*last_own, *as_long} - known))


def _columns(request: LoadRequest) -> tuple[str, ...]:
    return tuple(compared_columns(_source(request)))


def _key(request: LoadRequest) -> tuple[str, ...]:
    """Empty if it is the whole record, which is compared anyway."""
    key = tuple(key_columns(_source(request)))
    return () if key == _columns(request) else key


def _describing(request: LoadRequest) -> tuple[str, ...]:
    """All but the amounts. Empty where a key tells more."""
    columns = tuple(describing_columns(request.plan.flow, request.load_name))
    return () if _key(request) or columns == _columns(request) else columns


def _has_period(request: LoadRequest, columns: Sequence[str]) -> bool:
    """It stands in for a date."""
    source = _source(request)
    return not is_dated(source) and names_period(storage(), staged_paths(request), source, columns)


def _source(request: LoadRequest) -> Structure:
    return request.plan.flow.structure(request.source_name)


@contextmanager
def _hashes(
    request: LoadRequest, columns: Sequence[str], has_period: bool = False, by_member: bool = False
) -> Iterator[Hashes]:
    with connect(storage()) as database:
        staged, source = staged_paths(request), _source(request)
        yield Hashes(database, storage(), staged, request.read, source, columns, has_period, by_member)


def _to_keep(
    context: RunContext, hashes: Hashes, stem: str = "hashes", columns: Sequence[str] = ()
) -> list[ReadContent]:
    request = context.request
    columns = columns or _columns(request)
    return [
        ReadContent(request=request, columns=columns, **asdict(content) | {"name": storable(content.name)})
        for content in hashes.keep(context.path(stem))
    ]
