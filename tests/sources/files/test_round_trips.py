"""What Python's csv module or a destination writes is read back, but for what the manual says is trimmed."""

import csv
import io
from datetime import UTC, date, datetime
from decimal import Decimal
from unittest import mock

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from etlcore.sources.files.formats.separated import reader
from tests.destinations.dock import Dock
from tests.sources.files.loading import load

TEXTS = st.text("ab0 ü,;|\t\"'\\\n\r-=N", max_size=7).filter(
    lambda text: '="' not in text
)  # Which is a guard.
BLANKS = " \t"
FIELDS = {
    "code": "numc(4)",
    "note": "text",
    "amount": "dec(14,3)",
    "pieces": "int",
    "day": "date",
    "at": "timestamp",
    "is_open": "bool",
    "remark": "text",
}
RECORDS = st.tuples(
    st.integers(0, 9999).map("{:04}".format),
    TEXTS,
    st.none() | st.decimals(-(10**10), 10**10, places=3),
    st.none() | st.integers(-(10**14), 10**14),
    st.none() | st.dates(),
    st.none() | st.datetimes(timezones=st.just(UTC)),
    st.none() | st.booleans(),
    TEXTS,
)
# Its amount shows the decimal mark, and its remark that single quotes are text.
EVIDENCE = ("0001", "a", Decimal("0.500"), 1, date(2024, 1, 31), datetime(2024, 1, 31, tzinfo=UTC), True, "b")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Only the first lines are read together, so that blocks of a few bytes cut the others."""
    with mock.patch.object(reader, "SAMPLE_LINES", 3):
        yield tmp_path_factory.mktemp("round_trips")


@settings(max_examples=100)
@given(
    rows=st.lists(st.tuples(TEXTS, st.integers(-99, 99), TEXTS), max_size=6),
    delimiter=st.sampled_from(",;\t|"),
    quote=st.sampled_from("\"'"),
    escape=st.sampled_from([None, "\\"]),
    doubles=st.booleans(),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC, csv.QUOTE_NONE]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    block=st.sampled_from([1, 16, 4096]),
)
def test_whatever_the_csv_module_writes_is_read_back(
    folder, rows, delimiter, quote, escape, doubles, quoting, line_end, block
):
    escape = escape if doubles and quoting != csv.QUOTE_NONE else "\\"
    dialect = {"delimiter": delimiter, "quotechar": quote, "escapechar": escape, "doublequote": doubles}

    def written(cells):
        # Some versions protect only the line end that they are to write, so they are given both.
        csv.writer(out := io.StringIO(), quoting=quoting, lineterminator="\r\n", **dialect).writerow(cells)
        return out.getvalue().removesuffix("\r\n") + line_end

    def as_read(cell):
        is_quoted = written([cell, 0]).startswith(quote)
        return cell if is_quoted and cell != " " else cell.strip(BLANKS)

    (folder / "a.csv").write_bytes("".join(map(written, [("a", "n", "b"), *rows])).encode())
    stated = ({"quote": quote} if quote != '"' or escape else {}) | ({"escape": escape} if escape else {})
    fields = {"a": "text", "n": "int", "b": "text"}
    assume(stated or not all_in_single_quotes(rows))
    loaded = load(folder / "a.csv", fields, block=block, totals="none", **stated)
    assert (loaded.rows, loaded.rejected) == ([(as_read(a), n, as_read(b)) for a, n, b in rows], {})


def all_in_single_quotes(rows):
    """Such a file is refused until its source says which quotes it has."""
    cells = [cell.strip(BLANKS) for row in rows for cell in row if isinstance(cell, str)]
    return any(len(cell) > 1 and cell[0] == cell[-1] == "'" for cell in cells)


@pytest.mark.parametrize(
    ("name", "written_as"),
    [
        ("a.csv", {}),
        ("b.csv", {"delimiter": ";", "decimal": ",", "for_spreadsheets": True}),
        ("c.csv", {"delimiter": "tab"}),
        ("d.parquet", {}),
        ("e.xlsx", {}),
    ],
)
@settings(max_examples=6)
@given(records=st.lists(RECORDS, max_size=8))
@example(records=[(*EVIDENCE[:-1], "Rang.\n" + "a, b, c, d, e, f, g, h\n" * 2 + "Done")])
def test_whatever_a_destination_writes_is_read_back(folder, name, written_as, records):
    records, path = [*records, EVIDENCE], folder / "out" / name
    path.unlink(missing_ok=True)
    Dock(folder, path=str(path), fields=FIELDS, **written_as).send(*records)
    loaded = load(path, FIELDS, totals="none")

    def bare(rows):
        is_exact = name.endswith(".parquet")
        return [[v.strip(BLANKS) if isinstance(v, str) and not is_exact else v for v in row] for row in rows]

    assert (bare(loaded.rows), loaded.rejected, loaded.said("W")) == (bare(records), {}, "")
