"""Notices a file that was cut off within its last number, which leaves a row with all its cells."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.fields import DEFECT, LINE
from etlcore.fitting import quoted
from etlcore.sources import causes
from etlcore.sources.formats.separated.layout import Layout
from etlcore.sources.source_file import Rows, SourceFile

_FEWEST_OTHERS = 3
_FEWEST_FILLED = 10  # Before an empty cell is odd.


def check_last_number(file: SourceFile, layout: Layout, last: Sequence[Rows], open_line: int) -> None:
    """`last` are the last batches of a file whose last line has no line end."""
    fields = [
        field for field, at in zip(file.structure, layout.positions, strict=True) if at == layout.width - 1
    ]
    table = pa.concat_tables(rows.table for rows in last)
    if (
        file.source.skip_footer
        or not (fields and table.num_rows)
        or fields[0].type.kind not in ("dec", "float")
    ):
        return
    field, row, above = fields[0], table.slice(table.num_rows - 1).to_pylist()[0], table[:-1]
    cell, cells = row[field.name], above[field.name]
    if row[LINE] != open_line or row[DEFECT] or not re.fullmatch(r"[-($€£]*[0-9.,' ]*", cell):
        return
    lacking = (name for name in file.structure.names if name != field.name and not row[name])
    if any(pc.all(pc.not_equal(above[name], "")).as_py() for name in lacking):
        return  # A trailer, such as a count of the rows.
    filled = cells.filter(pc.not_equal(cells, ""))
    if len(filled) < _FEWEST_OTHERS or not (cell or len(filled) == len(cells) >= _FEWEST_FILLED):
        return
    first = re.search(r"([.,])([0-9]+)[^0-9]*$", filled[0].as_py())
    if not first or (len(first[2]) == 3 and field.type.scale != 3):  # Those may be thousands.
        return
    ending = f"[{first[1]}][0-9]{{{len(first[2])}}}[^0-9]*$"
    # A zero at the end shows that the program writes all decimals, whatever the value.
    is_padded = pc.any(pc.match_substring_regex(filled, "0[^0-9]*$")).as_py()
    is_shorter = not re.search(f"[{first[1]}][0-9]{{{len(first[2])}}}", cell)
    if is_padded and is_shorter and pc.all(pc.match_substring_regex(filled, ending)).as_py():
        text = (
            f"The file may be cut off. Its last line has no line end, and ends with {quoted(cell)} in "
            f"{field.name}, where the rows above have {len(first[2])} decimals. Copy or export it again. "
            "If the value is right, set the request green."
        )
        file.say(causes.CUT_OFF, text, open_line)
