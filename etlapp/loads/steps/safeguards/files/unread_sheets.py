"""Holding a request whose workbook may have its news in a sheet that is not read."""

import re
from collections.abc import Iterator, Sequence

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.models.notes import Notes
from etlapp.loads.models.requests import REPOST
from etlcore.messages import EXAMPLES, Finding, MessageLog, SeenSheet, SeenWorkbook
from etlcore.remedies import Setting
from etlcore.sources.files.causes import UNREAD_SHEET
from etlcore.sources.files.formats.grids.choice import (
    ALL,
    CONTINUED,
    ENDS,
    UNNAMED,
    all_setting,
    continued_setting,
    end_setting,
)
from etlcore.sources.files.spec import file_source
from etlcore.staging.notation.dates import is_date

_REMEMBERED_REQUESTS = 30
_NUMBERED_PERIOD = re.compile(r"(?i).*(?:19|20)\d\d.*|(?:[QWPM]|[KC]W|week)? ?\d+(?:[-._ ]\d+)*")


def note_workbooks(request: LoadRequest, log: MessageLog) -> None:
    if log.workbooks:
        request.add_notes(Notes(workbooks=log.workbooks))
        request.save(update_fields=["bounds"])


def check_unread_sheets(request: LoadRequest, log: MessageLog) -> None:
    own = request.notes.workbooks
    if not any(book.unread for book in own):
        return
    green = LoadRequest.objects.filter(source=request.source_id, state__in=Light.GREEN.states)
    readings = green.filter(pk__lt=request.pk, read__gt=0).exclude(mode=REPOST).order_by("-pk")
    earlier = list(readings[:_REMEMBERED_REQUESTS])
    setting = _setting(request)
    is_just_named = setting not in UNNAMED and (not earlier or _setting(earlier[0]) != setting)
    known = [book for each in reversed(earlier) for book in each.notes.workbooks]
    read = {_identity(book.own) for book in own if not book.own.mark}
    for book in own:
        doubts = {sheet: why for sheet, why in _doubts(book, known) if _identity(sheet) not in read}
        if is_just_named:  # Someone has chosen among them. A sheet without a header was not on offer.
            doubts = {sheet: why for sheet, why in doubts.items() if sheet.goes_on and not sheet.mark}
        elif book.own.mark and setting in UNNAMED and setting != ALL:
            continue  # The reader itself has held the request.
        if doubts:
            log.report(_finding(request, book, doubts))


def reads_other_sheets(last: LoadRequest, request: LoadRequest) -> bool:
    """Whether the source's "sheet" has changed to one that would have read something else the last time."""
    then, now = _setting(last), _setting(request)
    if then == now or (not then and now in UNNAMED):  # Without one, only a single sheet may fit.
        return False
    books = last.notes.workbooks
    return then in (ALL, CONTINUED) or not books or not all(_reads_the_same(book, now) for book in books)


def _reads_the_same(book: SeenWorkbook, setting: str) -> bool:
    if setting not in UNNAMED:
        return _key(setting) == _key(book.read)
    read = [sheet for sheet in book.sheets if sheet.fits or (sheet.goes_on and setting == CONTINUED)]
    return ([read[ENDS[setting]]] if setting in ENDS else read) == [book.own]


def _setting(request: LoadRequest) -> str:
    source = file_source(request.plan.flow, request.source_name)
    return source.sheet if source else ""


def _key(name: str) -> str:
    return name.strip().casefold()


def _identity(sheet: SeenSheet) -> str:
    return sheet.mark or _key(sheet.name)


def _doubts(book: SeenWorkbook, known: Sequence[SeenWorkbook]) -> Iterator[tuple[SeenSheet, str]]:
    if not known:
        later = book.sheets[book.sheets.index(book.own) + 1 :] if _is_period(book.read) else []
        yield from ((sheet, "comes after it") for sheet in later if _is_period(sheet.name))
        yield from ((sheet, "is new") for sheet in book.unread if sheet.goes_on or sheet.mark)
        return
    names = {_identity(sheet) for each in known for sheet in each.sheets}
    digests = {sheet.digest for each in known for sheet in each.sheets}
    is_stale = any(each.own.digest == book.own.digest for each in known)
    # "Summary Feb" takes the place of "Summary Jan", beside records that are new.
    present = {_identity(sheet) for sheet in book.sheets}
    gone = sum(not sheet.fits and _identity(sheet) not in present for sheet in known[-1].unread)
    for sheet in book.unread:
        if _identity(sheet) in names:
            if is_stale and sheet.digest not in digests and not _is_lasting(book.read, sheet.name, known):
                yield sheet, "has changed, while the one that is read was loaded before"
        elif gone and not (sheet.fits or sheet.goes_on or is_stale):
            gone -= 1
        else:
            yield sheet, "is new"


def _is_lasting(read: str, other: str, known: Sequence[SeenWorkbook]) -> bool:
    """Whether green requests have read that sheet beside the other, while either of them changed."""
    pairs = {
        (book.own.digest, sheet.digest)
        for book in known
        for sheet in book.unread
        if (_key(book.read), _key(sheet.name)) == (_key(read), _key(other))
    }
    return len(pairs) > 1 and not (_is_period(read) and _is_period(other))


def _is_period(name: str) -> bool:
    words = re.findall(r"[^\W\d_]{3,}", name)
    return bool(_NUMBERED_PERIOD.fullmatch(name)) or any(is_date(f"1 {word} 2000", "") for word in words)


def _likeness(sheet: SeenSheet) -> str:
    if sheet.goes_on:
        return "values like the records but no header,"
    return "the columns" if sheet.fits else "most of the columns, or values like them,"


def _finding(request: LoadRequest, book: SeenWorkbook, doubts: dict[SeenSheet, str]) -> Finding:
    source, sheets = request.source_name, list(doubts)[-EXAMPLES:]
    matching = [sheet for sheet in book.sheets if sheet.fits]
    part, remedies = "table" if book.own.mark else "sheet", list[Setting]()
    if len(matching) == 1 and _setting(request) != ALL and any(sheet.goes_on for sheet in doubts):
        remedies.append(continued_setting(source, part))
    ends = ENDS.items() if part == "sheet" else ()
    remedies += (end_setting(source, end, matching[at].name) for end, at in ends if matching[at] in doubts)
    path = ("sources", source, "sheet")
    headed = [sheet.name for sheet in sheets if not sheet.goes_on and part == "sheet"]
    remedies += (Setting(f'Read the sheet "{name}"', path, name) for name in headed)
    if any(sheet.fits for sheet in doubts):
        remedies.append(all_setting(source, part))
    cause = f'The {part} "{book.read}" is read, but another may hold the records that are meant'
    examples = tuple(
        f'"{sheet.name}" in {book.file} has {_likeness(sheet)} and {doubts[sheet]}' for sheet in sheets
    )
    advice = f'If "{book.read}" is the right one, set the request green. Later requests then know the others.'
    return Finding(UNREAD_SHEET, cause, len(doubts), part, examples, None, advice, tuple(remedies))
