import csv
import gc
import resource
import signal
import zipfile
from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

from etlcore.destinations.files import spreadsheets
from etlcore.destinations.writer import NotCommittedError
from etlcore.messages import MessageError
from tests.destinations.dock import Dock

FIELDS = {
    "code": "numc(4)",
    "note": {"type": "text", "column": "=Note"},
    "amount": "dec(20,2)",
    "day": "date",
}
FIRST = ("0042", '=1+1;"a",\nb', Decimal("-1234.50"), date(2024, 3, 2))
BLANK = ("0000", "", None, None)


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def dock_for(path, fields=FIELDS, **settings):
    return Dock(path.parents[1], path=str(path), fields=fields, **settings)


def sheet(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_csv_holds_every_value_as_it_is_under_a_path_with_placeholders(out):
    Dock(out.parent, path=f"{out}/{{date}}/{{load}}-{{request}}-{{time}}{{{{.csv", fields=FIELDS).send(
        FIRST, BLANK
    )
    with (out / "20240302" / "nightly-1-040506{.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["code", "=Note", "amount", "day"],
            ["0042", FIRST[1], "-1234.50", "2024-03-02"],
            ["0000", "", "", ""],
        ]


def test_csv_for_spreadsheets_defuses_text_and_leaves_negative_amounts(out):
    dock_for(out / "a.csv", delimiter=";", decimal=",", for_spreadsheets=True).send(FIRST)
    assert (out / "a.csv").read_text() == (
        '\ufeffcode;\'=Note;amount;day\n0042;"\'=1+1;""a"",\nb";-1234,50;2024-03-02\n'
    )


def test_parquet_keeps_the_types(out):
    moment = datetime(2024, 3, 2, 1, 2, 3, 4, UTC)
    dock_for(out / "a.parquet", FIELDS | {"at": "timestamp"}, request_column="run").send((*FIRST, moment))
    [row] = pq.read_table(out / "a.parquet").to_pylist()
    assert row == dict(zip(["code", "=Note", "amount", "day", "at", "run"], (*FIRST, moment, 1), strict=True))


def test_in_excel_text_stays_text_and_amounts_are_numbers(out):
    markup = '<r><t>x</t></r></is></c><c><f>1+1</f></c><c t="inlineStr"><is><r><t>y</t></r>'
    dock_for(out / "a.xlsx").send(FIRST, ("0001", markup, Decimal("9999999999999.99"), date(1899, 1, 1)))
    assert sheet(out / "a.xlsx") == [
        ["code", "=Note", "amount", "day"],
        ["0042", FIRST[1], -1234.5, date(2024, 3, 2)],
        ["0001", markup, 9999999999999.99, "1899-01-01"],
    ]
    with zipfile.ZipFile(out / "a.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([("0001", "", Decimal("99999999999999.99"), None)], '"99999999999999.99" would be rounded'),
        ([("0001", "x" * 32_768, None, None)], "longer than the 32,767 characters"),
        ([BLANK] * 3, "holds 2 rows below its header, and this request has 3"),
    ],
)
def test_what_excel_cannot_hold_is_refused_and_leaves_nothing(out, monkeypatch, records, cause):
    monkeypatch.setattr(spreadsheets, "EXCEL_ROWS", 2)
    with pytest.raises(MessageError, match=cause):
        Dock(out.parent, path=f"{out}/new/a.xlsx", fields=FIELDS).send(*records)
    assert list(out.iterdir()) == []


def test_a_request_without_records_writes_the_header(out):
    for suffix in ("csv", "parquet", "xlsx"):
        dock_for(out / f"a.{suffix}").send()
    assert (out / "a.csv").read_text() == "code,=Note,amount,day\n"
    assert [pq.read_table(out / "a.parquet").column_names] == sheet(out / "a.xlsx")


@contextmanager
def room_for(size):
    """A write beyond it fails as on a full disk."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


# After a failure, XlsxWriter leaves its files for the garbage collector to close.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_running_out_of_room_is_named_and_keeps_the_last_file(out, suffix):
    (path := out / f"a.{suffix}").write_text("before")
    writer = dock_for(path).writer(*((f"{n:04}", f"note {n**7}", n, None) for n in range(2000)))
    with pytest.raises(MessageError, match="could not be written: File too large"), room_for(3000):
        writer.publish(lambda receipt: True)
    gc.collect()
    assert [file.read_text() for file in out.iterdir()] == ["before"]


def test_an_attempt_that_wakes_late_cannot_replace_a_newer_file(out):
    dock = dock_for(out / "a.csv", {"n": "int"})
    writer = dock.writer((1,))

    def sleep_through_the_next_request(receipt):
        assert not (out / "a.csv").exists()
        assert not writer.has_arrived(receipt)
        writer.publish(lambda receipt: True)
        dock.send((2,))
        return True

    with pytest.raises(NotCommittedError):
        writer.publish(sleep_through_the_next_request)
    assert [file.read_text() for file in out.iterdir()] == ["n\n2\n"]


def test_a_file_has_arrived_even_if_it_was_fetched_but_not_if_its_folder_is_gone(out):
    dock = dock_for(out / "a.csv")
    receipt = dock.send(FIRST)
    (out / "a.csv").unlink()
    assert dock.writer().has_arrived(receipt)
    out.rmdir()
    with pytest.raises(MessageError):
        dock.writer().has_arrived(receipt)
