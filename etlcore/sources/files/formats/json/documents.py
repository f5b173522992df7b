"""JSON whose records are an array: the whole document, or under a key as in {"d": {"results": [...]}}."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from etlcore.messages import Message
from etlcore.sources.files import causes
from etlcore.sources.files.formats import headers
from etlcore.sources.files.formats.json.objects import DECODER, Objects, Pairs, as_text
from etlcore.sources.files.formats.json.scanner import Scanner
from etlcore.sources.files.formats.text import blocks
from etlcore.sources.files.source_file import MEGABYTE, Rows, SourceFile, counted

MAX_DEPTH = 10  # Of the objects around an array.
MAX_ARRAYS = 1000

_SAMPLE = 1000  # Objects, whose keys are a new source's columns.
_LISTED = 10
_WHOLE = "$"  # As a place, the outermost objects themselves.
_USUAL = re.compile(r"(?i)(^|\.)(value|results?|data|items|rows|records)$|^$")
_NEXT_PAGE = {"@odata.nextLink", "odata.nextLink", "__next", "nextLink", "nextPageToken", "nextRecordsUrl"}
_NEXT_PAGE |= {"next", "next_page", "next_cursor", "next_page_token"}
_LINK = "\0"  # The place whose one key links the last page to a further one.


@dataclass
class _Place:
    """What the arrays under one path hold."""

    objects: int = 0
    others: int = 0
    keys: dict[str, None] = field(default_factory=dict)

    def note(self, key: str) -> None:
        if key not in self.keys and len(self.keys) < headers.MAX_COLUMNS:
            self.keys[key] = None


def is_json_lines(file: SourceFile) -> bool:
    """For a file that starts with an object. One that is all on one line is read as a document."""
    with file.open() as stream:
        head = stream.read(blocks.MAX_ROW_BYTES + MEGABYTE)
    start = head.decode("utf-16" if head.startswith(blocks.UTF16_MARKS) else "utf-8-sig", "replace")
    first, *rest = map(str.strip, re.split("[\r\n]", start.strip(), maxsplit=1))
    if not rest:
        return False
    with suppress(ValueError, RecursionError):
        DECODER.decode(first)
        return True
    return rest[0].startswith("{") and not first.endswith(("[", ",", ":"))  # Its first line is damaged.


def json_columns(file: SourceFile) -> list[str]:
    path, _ = _choose(file)
    values = (value for value, _, _ in islice(_values(file, path), _SAMPLE) if isinstance(value, Pairs))
    return list(dict.fromkeys(as_text(key) for pairs in values for key, _ in pairs))


def read_json(file: SourceFile) -> Iterator[Rows]:
    path, places = _choose(file)
    _describe(file, path, places)
    objects, size, last_line = Objects(file, "Each element of the array has to be an object."), 0, 0
    for value, written, line in _values(file, path):
        # Records that share a line count on from it, so that no two have the same place.
        objects.add(value, written, last_line := max(line, last_line + 1))
        if (size := size + len(written)) >= blocks.BLOCK_BYTES:
            size = 0
            yield objects.take()
    if objects:
        yield objects.take()
    objects.check_keys()


def _values(file: SourceFile, path: str) -> Iterator[tuple[object, str, int]]:
    """Each with how it is written, and its line."""
    scanner = Scanner(file)
    for _ in _records(file, scanner, path):
        scanner.peek()
        line = scanner.line
        yield *scanner.value(), line


def _records(file: SourceFile, scanner: Scanner, path: str) -> Iterator[None]:
    while _has_more(file, scanner):
        if path == _WHOLE:
            yield
            continue
        for found in _arrays(scanner, "", 0, {}):
            if found == path:
                yield from scanner.elements()
            elif not path:
                text = "The JSON has an array, and then an object. Export one kind of records."
                raise file.error(causes.WRONG_FORMAT, text, scanner.line)
            else:
                _scan_array(scanner, _Place())


def _has_more(file: SourceFile, scanner: Scanner) -> bool:
    """Pages of a service's answer may have been saved one after the other."""
    if scanner.peek() not in ("[", "{", ""):
        text = "The JSON is damaged: other text follows its end. Export it again."
        raise file.error(causes.DAMAGED_FILE, text, scanner.line)
    return bool(scanner.peek())


def _arrays(scanner: Scanner, path: str, depth: int, notes: dict[str, _Place]) -> Iterator[str]:
    """The paths of the arrays that lie in no other. The caller reads each. `notes` gets outer keys."""
    if (sign := scanner.peek()) == "[":
        yield path
    elif sign == "{" and depth < MAX_DEPTH:
        for key in map(as_text, scanner.keys()):
            if not depth:
                notes.setdefault(_WHOLE, _Place()).note(key)
            if key in _NEXT_PAGE and scanner.peek() == '"':
                if scanner.value()[0]:
                    notes[_LINK] = _Place(keys={key: None})
                continue
            yield from _arrays(
                scanner, f"{path}.{key[:100]}" if depth else key[:100] or ".", depth + 1, notes
            )
    else:
        scanner.value()


def _scan_array(scanner: Scanner, place: _Place) -> None:
    for _ in scanner.elements():
        if isinstance(value := scanner.value()[0], Pairs):
            place.objects += 1
            for key, _ in value:
                place.note(key)
        else:
            place.others += 1


def _choose(file: SourceFile) -> tuple[str, dict[str, _Place]]:
    """The path of the records, and all places. Only a document that is no array is read for this."""
    scanner, places = Scanner(file.silently()), dict[str, _Place]()
    if scanner.peek() == "[":
        return "", places
    while _has_more(file, scanner):
        places.pop(_LINK, None)
        for path in _arrays(scanner, "", 0, places):
            _scan_array(scanner, places.setdefault(path, _Place()))
            if len(places) > MAX_ARRAYS:
                text = (
                    f"The JSON has more than the limit of {MAX_ARRAYS:,} arrays. Export one array of records."
                )
                raise file.error(causes.PAST_LIMIT, text)
    arrays = {path: place for path, place in places.items() if path not in (_WHOLE, _LINK)}
    if wanted := file.source.sheet:
        if wanted not in arrays:
            text = f'There is no array "{wanted}", only {_listed(arrays) or "objects"}. Change the "sheet".'
            raise file.error(causes.MISSING_SHEET, text)
        return wanted, places
    return _matching(file, arrays, places.get(_WHOLE, _Place())), places


def _matching(file: SourceFile, arrays: dict[str, _Place], whole: _Place) -> str:
    filled = {path: place for path, place in arrays.items() if place.objects}
    if not file.structure.fields:
        return max(filled, key=lambda path: (bool(_USUAL.search(path)), filled[path].objects), default=_WHOLE)
    wanted, declared = headers.wanted_names(file.structure), headers.declared_columns(file.structure)
    places = {_WHOLE: whole} | filled
    found = {path: headers.count_found(declared, list(place.keys)) for path, place in places.items()}
    best = max(found, key=found.__getitem__)
    matching = [
        path for path in filled if headers.count_found(wanted, list(filled[path].keys)) == len(wanted)
    ]
    if best != _WHOLE and len(matching) > 1:
        text = f'The arrays {_listed(matching)} all fit the fields. Set the source\'s "sheet" to one of them.'
        offers = (file.setting(f'Read only "{path}"', "sheet", path) for path in matching[:_LISTED])
        raise file.error(causes.OPEN_SHEET, text, None, *offers)
    if best != _WHOLE and matching:
        return matching[0]
    if 2 * found[best] <= len(declared) and (empty := _empty_array(arrays, whole)):
        return empty
    return best if found[best] else max(filled, key=lambda path: filled[path].objects, default=_WHOLE)


def _empty_array(arrays: dict[str, _Place], whole: _Place) -> str:
    """The one that would hold the records if there were any. An answer that reports an error has none."""
    if any(key.lower() in ("error", "errors") and key not in _empty(arrays) for key in whole.keys):
        return ""
    usual = [path for path in arrays if _USUAL.search(path)] or list(arrays)
    return usual[0] if len(usual) == 1 and usual[0] in _empty(arrays) else ""


def _empty(arrays: dict[str, _Place]) -> list[str]:
    return [path for path, place in arrays.items() if not place.objects + place.others]


def _describe(file: SourceFile, path: str, places: dict[str, _Place]) -> None:
    where = {"": "A JSON array.", _WHOLE: "JSON, in which each outermost object is a record."}
    file.say(causes.LAYOUT, where.get(path, f'JSON, with the records in the array "{path}".'))
    others = [
        f'"{name}" with {counted(each.objects, "object")}'
        for name, each in places.items()
        if each.objects and name != path
    ]
    if others and path != _WHOLE:
        file.say(causes.PASSED_OVER, f"Other arrays are passed over: {', '.join(others[:_LISTED])}.")
    file.log.missing_pages = None
    if _LINK in places and path != _WHOLE:
        text = f'The file is one page of a longer answer, as its "{min(places[_LINK].keys)}" shows.'
        file.say(causes.FURTHER_PAGES, text)
        advice = (
            'Save all pages, and read them together with a "path" such as page_*.json. '
            "If the others are loaded separately, set the request green."
        )
        text = f"{file.name}: This is the last page that is read, but it links to a further one. {advice}"
        file.log.missing_pages = Message(causes.MISSING_PAGES, text)


def _listed(paths: list[str] | dict[str, _Place]) -> str:
    return ", ".join(f'"{path}"' for path in islice(paths, _LISTED))
