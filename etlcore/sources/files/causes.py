"""The messages of reading files, one number for each cause. `staging.cell_causes` has further numbers."""

from etlcore.messages import MessageKind
from etlcore.staging.cell_causes import Defect

MISSING_FILE = MessageKind("E", "FILE", 1)
EMPTY_FILE = MessageKind("E", "FILE", 2)
UNREADABLE_FILE = MessageKind("E", "FILE", 3)
WRONG_FORMAT = MessageKind("E", "FILE", 4)
DAMAGED_FILE = MessageKind("E", "FILE", 5)
CHANGED_FILE = MessageKind("E", "FILE", 6)
WRONG_ENCODING = MessageKind("E", "FILE", 7)
PAST_LIMIT = MessageKind("E", "FILE", 8)
MISSING_COLUMN = MessageKind("E", "FILE", 9)
DOUBLED_COLUMN = MessageKind("E", "FILE", 10)
OPEN_SHEET = MessageKind("E", "FILE", 11)
OPEN_DECIMAL = MessageKind("E", "FILE", 12)
OPEN_DATE_FORMAT = MessageKind("E", "FILE", 13)
OPEN_DELIMITER = MessageKind("E", "FILE", 14)
MISSING_SHEET = MessageKind("E", "FILE", 15)

RECORD_ABOVE_HEADER = MessageKind("W", "FILE", 40)

LAYOUT = MessageKind("I", "FILE", 50)
ENCODING = MessageKind("I", "FILE", 51)
NOTATION_FOUND = MessageKind("I", "FILE", 52)
PASSED_OVER = MessageKind("I", "FILE", 53)
NO_RECORDS = MessageKind("I", "FILE", 54)

WRONG_TOTAL = MessageKind("E", "FILE", 60)
DOUBTFUL_TOTAL = MessageKind("W", "FILE", 61)
DOUBTFUL_NOTES = MessageKind("W", "FILE", 62)
SKIPPED_RECORDS = MessageKind("W", "FILE", 63)
CONTROL_TOTAL = MessageKind("I", "FILE", 65)
SUBTOTALS = MessageKind("I", "FILE", 66)
NOTES = MessageKind("I", "FILE", 67)
ODD_LINE = MessageKind("I", "FILE", 68)

NO_HEADER_ROW = MessageKind("E", "FILE", 70)
OPEN_QUOTING = MessageKind("E", "FILE", 71)
MISALIGNED = MessageKind("W", "FILE", 72)
STRAY_QUOTES = MessageKind("W", "FILE", 73)
CUT_OFF = MessageKind("W", "FILE", 74)
REORDERED_HEADER = MessageKind("E", "FILE", 75)
OPTIONAL_ABSENT = MessageKind("I", "FILE", 79)

TEMPORARY_DISK_FULL = MessageKind("E", "FILE", 81)
MIXED_CURRENCIES = MessageKind("W", "FILE", 82)
CURRENCY_SIGN = MessageKind("I", "FILE", 89)

HIDDEN_ROWS = MessageKind("I", "FILE", 92)
PERCENTAGES = MessageKind("I", "FILE", 93)
COVERED_BY_MERGE = MessageKind("I", "FILE", 94)
MERGED_NUMBER = MessageKind("W", "FILE", 95)
UNREAD_SHEET = MessageKind("W", "FILE", 97)

LATEST_IN_DOUBT = MessageKind("W", "FILE", 110)
LATEST_READ = MessageKind("I", "FILE", 111)

MISSING_MEMBER = MessageKind("E", "FILE", 100)
OPEN_MEMBER = MessageKind("E", "FILE", 101)
MEMBERS_PASSED_OVER = MessageKind("I", "FILE", 102)
FURTHER_PAGES = MessageKind("I", "FILE", 103)
MISSING_PAGES = MessageKind("W", "FILE", 104)
PAGE_LEFT_OPEN = MessageKind("I", "FILE", 105)
PAGE_CUT_OFF = MessageKind("W", "FILE", 106)
FURTHER_TABLE = MessageKind("W", "FILE", 107)
LIKE_MEMBER = MessageKind("W", "FILE", 108)
SCALE_CHANGED = MessageKind("W", "FILE", 109)
UNREAD_COLUMN_VARIES = MessageKind("W", "FILE", 118)

DOUBTFUL_ZEROS = MessageKind("W", "FILE", 130)
SIGN_FROM_FORMAT = MessageKind("I", "FILE", 131)
FIRST_DEBITS = MessageKind("W", "FILE", 132)


STARRED_TOTAL = Defect.TOTALS.saying(
    "the asterisk marks a sum of other rows. Export the list without totals."
)
