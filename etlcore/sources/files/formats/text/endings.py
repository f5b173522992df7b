"""What the end of a text tells: that it is whole, that it has no records, or that it may be cut off."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from etlcore.casting import quoted
from etlcore.messages import MessageError
from etlcore.sources.files import causes
from etlcore.sources.files.formats.fixed.positions import RULE
from etlcore.sources.files.formats.text.blocks import Text
from etlcore.sources.files.source_file import SourceFile

T = TypeVar("T")

_END_MARK = re.compile(
    r"(?i)\W*(?:eof|end of (?:the )?(?:report|file|list(?:ing)?|data|statement)|"
    r"ende de[rs] (?:liste|datei|berichts)|"
    r"\(?\d[\d.,]* (?:rows?|row\(s\)|records?|lines?)(?: [a-z]+)?)\W*|\W{2,}ende?\W*"
)
_NOTICE = re.compile(
    r"(?i)(?!.*(?:erro|erreur|fehler|fail|unable|could be exported|time.?out|denied))"  # No empty month.
    r"\W*(?:(?:there (?:are|were|is)|(?:the )?(?:list|report) contains|"
    r"es (?:wurden|liegen|sind)|liste enthält) )?"
    r"(?:(?:no|keine|aucune?|geen|sin|nessuna?) (?:matching )?"
    r"(?:transactions?|records?|data|rows|entries|items|postings|results|activity|movements|daten|umsätze|"
    r"buchungen|datensätze|einträge|posten|données?|opérations?|mouvements?|gegevens|datos|movimientos|dato|"
    r"movimento)|nothing to report)\b.*"
)
_AMOUNT = re.compile(r"(?<![\d.])\d[\d,']*\.\d\d(?![\d.])|\d,\d\d(?![\d,])")
_HABIT = 3  # Files.
_BLOCK_BYTES = 1024
_MOST_TITLES = 6
_SHOWN = 40


def is_closing(line: str) -> bool:
    """Such as `*** END OF REPORT ***`, or `No transactions found`."""
    line = " ".join(line.split())
    return bool(_END_MARK.fullmatch(line) or (_NOTICE.fullmatch(line) and not _AMOUNT.search(line)))


def unless_empty(file: SourceFile, text: Text, find_columns: Callable[[], T]) -> T | None:
    """A report that has no records may leave out its header too."""
    try:
        return find_columns()
    except MessageError as error:
        if error.message.kind == causes.MISSING_COLUMN and _says_it_is_empty(file, text):
            return None
        raise


def _says_it_is_empty(file: SourceFile, text: Text) -> bool:
    lines = [(number, " ".join(line.decode().split())) for number, line in enumerate(text.start, 1)]
    lines = [(number, line) for number, line in lines if line and not re.match(RULE, line)]
    titles = [line for _, line in lines if not is_closing(line)]
    if not lines or not is_closing(lines[-1][1]) or len(titles) > _MOST_TITLES:
        return False
    if titles and (any(map(_AMOUNT.search, titles)) or not any(_NOTICE.fullmatch(each) for _, each in lines)):
        return False
    if sum(count for _, count, _ in text.blocks_from(0)) > lines[-1][0] + _MOST_TITLES:
        return False
    for number, line in lines:
        file.leave_out(number, "note", [line])
    file.say(causes.PASSED_OVER, f"The file has no header and ends with {quoted(lines[-1][1])}.")
    return True


def check_line_end(file: SourceFile, text: Text, is_whole: Callable[[], bool]) -> None:
    """For a text that has been read. This also notes how it ends, for the next file."""
    if not text.open_line:
        file.log.habits.ended += 1
        return
    if (sign := _sign_of_a_cut(file)) and not (_shows_the_end(text.open_text, text.start[:-1]) or is_whole()):
        warn_of_cut(file, text, sign)
    file.log.habits.unended += 1


def warn_of_cut(file: SourceFile, text: Text, sign: str) -> None:
    last = " ".join(text.open_text.split())[-_SHOWN:]
    message = (
        f"The file may be cut off. Its last line stops after {quoted(last)} with no "
        f"line end, and {sign}. Copy or export it again. If the file is whole, set the request green."
    )
    file.say(causes.CUT_OFF, message, text.open_line)


def _shows_the_end(line: str, above: Sequence[bytes]) -> bool:
    if re.match(RULE, line):
        return line.encode().strip() in map(bytes.strip, above)
    return is_closing(line.strip('",;\t|'))


def _sign_of_a_cut(file: SourceFile) -> str:
    """The missing line end is none by itself, as many editors and programs leave it off."""
    habits = (file.log.habits, *file.log.earlier_habits)
    if sum(each.ended for each in habits) >= _HABIT and not any(each.unended for each in habits):
        return "the source's earlier files all had a line end"
    if not file.member and file.fingerprint()[1] % _BLOCK_BYTES == 0:
        return f"its size is a multiple of {_BLOCK_BYTES:,} bytes, where a copy that breaks off tends to stop"
    return ""
