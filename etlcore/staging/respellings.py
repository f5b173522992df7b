"""What a request notes where it reads a value otherwise than earlier requests may have stored it.

Publishing reads these findings back, to see whether the target holds keys in the earlier spelling.
"""

from collections.abc import Iterable

from etlcore.fields import Field
from etlcore.messages import Finding
from etlcore.staging.cell_causes import FILLED_FROM_MERGE, GUARD_REMOVED, SHOWN_AS_CODE

_BEFORE_FORMAT = " is read as it is shown by the number format "
_AND_BLANKS = ", and without trailing blanks"


def shown_as_code(field: Field, number_format: str, count: int, pairs: Iterable[tuple[str, str]]) -> Finding:
    examples = tuple(dict.fromkeys(f"{number} is {shown}" for number, shown in pairs))
    return Finding(SHOWN_AS_CODE, field.name + _BEFORE_FORMAT + number_format, count, "value", examples)


def filled_from_merge(field: Field, count: int) -> Finding:
    cause = f"{field.name} is repeated in each row that its merged cell spans"
    return Finding(FILLED_FROM_MERGE, cause, count, "row")


def guards_removed(field: Field, count: int, is_padded: bool) -> Finding:
    cause = f"{field.name} is read without the signs that guard it from a spreadsheet"
    cause += _AND_BLANKS if is_padded else ""
    return Finding(GUARD_REMOVED, cause, count, "value")


def field_of(cause: str) -> str:
    return cause.partition(" ")[0]


def detail_of(cause: str) -> str:
    """The number format, or that blanks go with a guard."""
    return "padded" if cause.endswith(_AND_BLANKS) else cause.partition(_BEFORE_FORMAT)[2]
