"""The messages about a file's rows and cells. They share their numbers with `sources.files.causes`."""

from enum import Enum

from etlcore.messages import MessageKind

CENTURY_ASSUMED = MessageKind("I", "FILE", 80)
FILLED_FROM_MERGE = MessageKind("I", "FILE", 90)
SHOWN_AS_CODE = MessageKind("I", "FILE", 91)
GUARD_REMOVED = MessageKind("I", "FILE", 96)


class Defect(Enum):
    """Why a row is no record. A staged row holds its defect as a text that starts with the title."""

    TOO_MANY_CELLS = 20, "Too many cells"
    TOO_FEW_CELLS = 21, "Too few cells"
    BROKEN_QUOTES = 22, "Unclosed quote"
    OUTSIDE_LIST = 23, "Outside the list"
    TOTALS = 24, "Totals row"
    NO_JSON_OBJECT = 25, "No JSON object"
    CELL_ERROR = 26, "Spreadsheet error"
    LONG_TEXT = 27, "Text too long"
    OTHER = 29, ""

    def __init__(self, number: int, title: str) -> None:
        self.kind = MessageKind("E", "FILE", number)
        self.title = title

    def saying(self, detail: str) -> str:
        return f"{self.title}: {detail}"

    @classmethod
    def of(cls, text: str) -> "Defect":
        return next(defect for defect in cls if text.startswith(defect.title))
