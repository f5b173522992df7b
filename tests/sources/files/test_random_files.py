"""Random tables, written in random forms by the standard library, read back."""

import csv
import gzip
import io
import re
from datetime import date
from decimal import Decimal
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlcore.sources.files.formats.separated import reader
from etlcore.sources.files.formats.separated.fast_path import CleanBlocks
from tests.sources.files.loading import load

pytestmark = pytest.mark.slow

FIELDS = {"note": "text", "amount": "dec(12,2)", "day": "date", "code": "text"}
TEXTS = st.text('ab ü€,;|\t"\n\r0-', max_size=8).filter(lambda text: text != " ")
RECORDS = st.tuples(TEXTS, st.decimals(-(10**8), 10**8, places=2), st.dates(date(1000, 1, 1)), TEXTS)
EVIDENCE = ("a", Decimal("0.50"), date(2024, 1, 31), "b")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Only the first lines are read together, so that blocks of a few bytes cut the others."""
    with mock.patch.object(reader, "SAMPLE_LINES", 3):
        yield tmp_path_factory.mktemp("random") / "items.csv"


@st.composite
def number_writers(draw):
    decimal, group = draw(st.sampled_from([".", ".,", ".'", ",", ",.", ", "]).map(lambda m: (m[0], m[1:])))
    negative = draw(st.sampled_from(["-{}", "{}-", "({})"]))
    marks = str.maketrans({".": decimal, ",": group})
    return lambda number: (negative if number < 0 else "{}").format(f"{abs(number):,.2f}".translate(marks))


@settings(max_examples=80)
@given(
    records=st.lists(
        st.tuples(RECORDS, st.sampled_from(["", "", "", "blank", "long", "short"])), max_size=12
    ),
    write_number=number_writers(),
    date_format=st.sampled_from(["%Y%m%d", "%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%b-%Y"]),
    delimiter=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    order=st.permutations(range(4)),
    title=st.sampled_from(["", "Items of today\n\n"]),
    quotes_all=st.booleans(),
    pack=st.sampled_from([bytes, gzip.compress]),
    block=st.sampled_from([3, 17, 64, 4096]),
)
def test_any_table_in_any_form_comes_back_with_its_lines(
    path,
    records,
    write_number,
    date_format,
    delimiter,
    line_end,
    encoding,
    order,
    title,
    quotes_all,
    pack,
    block,
):
    def written(cells):
        needs_quotes = quotes_all or any(cell != cell.strip() for cell in cells)
        out = io.StringIO()
        quoting = csv.QUOTE_ALL if needs_quotes else csv.QUOTE_MINIMAL
        csv.writer(out, delimiter=delimiter, quoting=quoting).writerow(cells)
        return out.getvalue().removesuffix("\r\n") + line_end

    content = title + written([list(FIELDS)[index].upper() for index in order])
    expected, rejected = {}, []
    for record, fault in [*records, (EVIDENCE, "")]:
        line = len(re.findall("\r\n|\r|\n", content)) + 1
        cells = [record[0], write_number(record[1]), record[2].strftime(date_format), record[3]]
        faulty = {"blank": [], "long": ["x"] * 5, "short": ["x"] * 3}
        content += written(faulty.get(fault, [cells[index] for index in order]))
        expected |= {} if fault else {line: record}
        rejected += [line] if fault in ("long", "short") else []
    path.write_bytes(pack(content.encode(encoding)))

    # Random letters are no words of any language, so their code page cannot be told.
    loaded = load(path, FIELDS, block=block, encoding="cp1252" if encoding == "cp1252" else "")
    assert dict(zip(loaded.lines, loaded.rows, strict=True)) == expected
    assert list(loaded.rejected) == rejected


@settings(max_examples=100)
@given(
    rows=st.lists(st.lists(st.text('x" \xa0\n\r,', max_size=4), min_size=3, max_size=3), max_size=6),
    block=st.integers(1, 20),
)
def test_neither_the_fast_path_nor_block_boundaries_change_what_any_text_gives(path, rows, block):
    path.write_bytes(("a,b,c\n1,2,3\n1,2,3\n" + "\n".join(map(",".join, rows))).encode())
    fields = {"a": "text", "c": "text"}
    with mock.patch.object(CleanBlocks, "parse", return_value=None):
        slowly = load(path, fields)
    quickly = load(path, fields, block=block)
    assert (quickly.rows, quickly.lines, quickly.rejected) == (slowly.rows, slowly.lines, slowly.rejected)
