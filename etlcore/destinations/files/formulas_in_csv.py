"""Text that a spreadsheet would run holds a request, until its CSV destination says who reads it."""

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import quoted
from etlcore.destinations.files.paths import format_of
from etlcore.destinations.files.spec import FileDestination
from etlcore.fields import Structure
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.remedies import Setting

FORMULA_IN_TEXT = MessageKind("W", "DESTINATION", 20)

# A sign alone makes no formula: "-12.50", "+49 (30) 1234-5", "- see above" and "@anna" can do nothing.
_AFTER_A_SIGN = (
    r".*\pL[\pL\pN_.]*\(",  # A function.
    r"(.*[-+*/&^=,;(<>@])?\s*\pL[\pL\pN_.]*\s+\(",  # The same, with a blank before its bracket.
    r".*[|\]'].*!\S",  # Another program or workbook.
    r"[0-9., ]+[+*^&] *[0-9]",  # Arithmetic that is no telephone number or range.
    r"=",
)
_FORMULA = rf"(?s)^[\t\r]*(=.*[\pL\pN]|[-+@]({'|'.join(_AFTER_A_SIGN)}))"


def report_formulas(spec: FileDestination, target: Structure, rows: pa.Table, log: MessageLog) -> None:
    if spec.for_spreadsheets is not None or format_of(spec) != "csv":
        return
    setting = ("destinations", target.name, "for_spreadsheets")
    for field in (field for field in target if field.type.kind in ("char", "text")):
        found = rows[field.name].filter(pc.match_substring_regex(rows[field.name], _FORMULA))
        if len(found):
            log.report(
                Finding(
                    FORMULA_IN_TEXT,
                    f'A spreadsheet that opens the file of "{target.name}" would run text as a formula',
                    len(found),
                    "value",
                    tuple(
                        f"{field.name} is {quoted(text)}" for text in pc.unique(found)[:EXAMPLES].to_pylist()
                    ),
                    advice='Say with "for_spreadsheets" whether people or programs read the file.',
                    remedies=(
                        Setting("People open it: put an apostrophe before such text", setting, True),
                        Setting("Programs read it: keep the text as it is", setting, False),
                    ),
                )
            )
