"""The workbook formats beside .xlsx. The .ods and .xlsb files are built from their parts, to hold errors."""

import struct
from zipfile import ZipFile

import pytest
import xlwt

from etlcore.messages import MessageError
from tests.sources.files.loading import load

FIELDS = {"a": "int", "b": "int"}
NAMESPACES = (
    'xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0" '
    'xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0" '
    'xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0" '
    'xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"'
)
FORMULA = 'table:formula="of:=1/0"'
LIBREOFFICE_ERROR = f'{FORMULA} office:value-type="string" office:string-value="" calcext:value-type="error"'
OPENOFFICE_ERROR = f'{FORMULA} office:value-type="float" office:value="0"'
DIVISION_BY_ZERO, NOT_AVAILABLE = b"\x07", b"\x2a"


def zipped(path, parts):
    with ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def save_xls(folder):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for number, row in enumerate([["a", "b"], [1, 2], [3]]):
        for column, value in enumerate(row):
            sheet.write(number, column, value)
    sheet.row(2).set_cell_error(1, "#DIV/0!")
    sheet.row(4).set_cell_error(0, 0x2A)
    with (folder / "items.xls").open("wb") as stream:
        book.save(stream)
    return folder / "items.xls"


def ods_cell(shown, attributes='office:value-type="string"', times=1):
    text = f"<text:p>{shown}</text:p>" if shown else ""
    return f'<table:table-cell {attributes} table:number-columns-repeated="{times}">{text}</table:table-cell>'


def ods_number(value):
    return ods_cell(value, f'office:value-type="float" office:value="{value}"')


def ods_row(*cells, times=1):
    return f'<table:table-row table:number-rows-repeated="{times}">{"".join(cells)}</table:table-row>'


def ods_with(folder, *rows):
    header = ods_row(ods_cell("a"), ods_cell("b"))
    unused = ods_row(ods_cell("", "", times=16_384), times=1_000_000)
    table = f'<table:table table:name="Data">{header}{"".join(rows)}{unused}</table:table>'
    body = f"<office:body><office:spreadsheet>{table}</office:spreadsheet></office:body>"
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f"<office:document-content {NAMESPACES}>{body}</office:document-content>",
    }
    return zipped(folder / "items.ods", parts)


def save_ods(folder):
    return ods_with(
        folder,
        ods_row(ods_number(1), ods_number(2)),
        ods_row(ods_number(3), ods_cell("#DIV/0!", LIBREOFFICE_ERROR)),
        ods_row(ods_cell("", "")),
        ods_row(ods_cell("#N/A", OPENOFFICE_ERROR)),
    )


def record(kind, data=b""):
    return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(data)]) + data


def wide(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def xlsb_row(number):
    return record(0, struct.pack("<I13x", number - 1))


def xlsb_cell(kind, column, value):
    return record(kind, struct.pack("<I4x", column) + value)


def xlsb_number(column, value):
    return xlsb_cell(5, column, struct.pack("<d", value))


XLSB_HEADER = xlsb_row(1) + xlsb_cell(6, 0, wide("a")) + xlsb_cell(6, 1, wide("b"))


def xlsb_with(folder, *records, header=XLSB_HEADER, after=b""):
    link = '<Relationship Id="rId1" Type="worksheet" Target="worksheets/sheet1.bin"/>'
    sheets = record(143) + record(156, bytes(8) + wide("rId1") + wide("Data")) + record(144)
    cells = record(145) + header + b"".join(records) + record(146) + after
    parts = {
        "xl/_rels/workbook.bin.rels": f"<Relationships>{link}</Relationships>",
        "xl/workbook.bin": record(131) + sheets + record(132),
        "xl/worksheets/sheet1.bin": record(129) + record(148, bytes(16)) + cells + record(130),
    }
    return zipped(folder / "items.xlsb", parts)


def save_xlsb(folder):
    return xlsb_with(
        folder,
        xlsb_row(2) + xlsb_number(0, 1) + xlsb_number(1, 2),
        xlsb_row(3) + xlsb_number(0, 3) + xlsb_cell(3, 1, DIVISION_BY_ZERO),
        xlsb_row(5) + xlsb_cell(11, 0, NOT_AVAILABLE + bytes(10)),
    )


@pytest.mark.parametrize("save", [save_xls, save_ods, save_xlsb])
def test_a_cell_that_shows_an_error_rejects_its_row(tmp_path, save):
    loaded = load(save(tmp_path), FIELDS)
    assert (loaded.rows, list(loaded.rejected)) == ([(1, 2)], [3, 5])
    assert "the field b has #DIV/0!" in loaded.rejected[3]
    assert "the field a has #N/A" in loaded.rejected[5]


@pytest.mark.parametrize("save", [save_xls, save_ods, save_xlsb])
@pytest.mark.parametrize("kept", [0.05, 0.15, 0.3])
def test_a_cut_workbook_is_refused(tmp_path, saved, save, kept):
    path = save(tmp_path)
    content = path.read_bytes()
    with pytest.raises(MessageError, match="damaged or cut short"):
        load(saved(content[: int(len(content) * kept)], path.name), FIELDS)


def test_a_workbook_with_a_damaged_record_is_refused(tmp_path, saved):
    xls = bytearray(save_xls(tmp_path).read_bytes())
    xls[28] = 0  # The byte order of the container.
    short_row = xlsb_with(tmp_path, record(0, b"1"))
    for path in (saved(bytes(xls), "items.xls"), short_row, ods_with(tmp_path, ods_row(times="many"))):
        with pytest.raises(MessageError, match="damaged or cut short"):
            load(path, FIELDS)


def test_an_xlsb_error_without_a_column_follows_the_cell_before_it(tmp_path):
    path = xlsb_with(tmp_path, xlsb_row(2) + xlsb_number(0, 1) + record(14, bytes(4) + NOT_AVAILABLE))
    assert "the field b has #N/A" in load(path, FIELDS).rejected[2]


def test_an_ods_error_counts_in_every_row_and_column_that_repeats_it(tmp_path):
    errors = ods_row(ods_cell("#REF!", LIBREOFFICE_ERROR, times=2), times=3)
    loaded = load(ods_with(tmp_path, errors, ods_row(ods_number(1), ods_number(2))), {"b": "int"})
    assert (loaded.values, loaded.lines, list(loaded.rejected)) == ([2], [5], [2, 3, 4])


def test_an_ods_formula_may_give_a_text_that_looks_like_an_error_but_needs_a_result(tmp_path):
    text = ods_row(ods_cell("#N/A", f'{FORMULA} office:value-type="string"'))
    loaded = load(ods_with(tmp_path, text, ods_row(ods_cell("", FORMULA))), {"a": "text"})
    assert loaded.values == ["#N/A"]
    assert "a formula with no result" in loaded.rejected[3]


def test_a_stray_cell_in_the_far_corner_is_refused_before_it_fills_the_memory(tmp_path):
    gap = ods_row(ods_cell("", ""), times=39_998)
    ods = ods_with(tmp_path, gap, ods_row(ods_cell("", "", times=999), ods_number(1)))
    for path in (ods, xlsb_with(tmp_path, xlsb_row(40_000) + xlsb_number(999, 1))):
        with pytest.raises(MessageError, match="40,000 rows by 1,000 columns"):
            load(path, FIELDS)


def compound_file(*streams):
    """An OLE container with these streams, all empty: its header, its allocation table and its directory."""
    none, end = 0xFFFFFFFF, 0xFFFFFFFE

    def entry(name, kind, right=none, child=none):
        text = name.encode("utf-16-le") + bytes(2)
        return struct.pack("<64sHBBIII36xIQ", text, len(text), kind, 1, none, right, child, end, 0)

    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H10x9I", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, end, 0, end, 0, 0
    )
    entries = [entry(name, 2, at + 1 if at < len(streams) else none) for at, name in enumerate(streams, 1)]
    directory = entry("Root Entry", 5, child=1) + b"".join(entries)
    table = struct.pack("<2I", 0xFFFFFFFD, end)
    return header.ljust(512, b"\xff") + table.ljust(512, b"\xff") + directory.ljust(512, b"\0")


@pytest.mark.parametrize(
    ("streams", "cause"),
    [
        (("EncryptionInfo", "EncryptedPackage"), "has a password"),
        (("EncryptedPackage", "DRMEncryptedDataSpace"), "sensitivity label"),
        (("1Table", "WordDocument"), "is a Word document"),
        (("__properties_version1.0",), "is an Outlook message"),
    ],
)
def test_what_else_comes_in_the_container_of_an_xls_is_named(saved, streams, cause):
    with pytest.raises(MessageError, match=cause):
        load(saved(compound_file(*streams), "items.xlsx"), FIELDS)


def test_an_xls_or_ods_with_a_password_says_so(tmp_path, saved):
    # The record FILEPASS, with RC4 as its method, takes the place of one that is as long.
    content = save_xls(tmp_path).read_bytes()
    locked = content.replace(b"\xe1\x00\x02\x00\xb0\x04", b"\x2f\x00\x02\x00\x01\x00", 1)
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest><file-entry><encryption-data/></file-entry></manifest>",
        "content.xml": bytes(range(256)),
    }
    for path in (saved(locked, "locked.xls"), zipped(tmp_path / "items.ods", parts)):
        with pytest.raises(MessageError, match="has a password"):
            load(path, FIELDS)


def test_a_small_workbook_that_claims_a_vast_sheet_is_refused(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    sheet.write(0, 0, "a")
    sheet.write(65_535, 255, 1)
    with (tmp_path / "items.xls").open("wb") as stream:
        book.save(stream)
    with pytest.raises(MessageError, match="nearly empty"):
        load(tmp_path / "items.xls", FIELDS)
    with pytest.raises(MessageError, match="in 16,384 columns"):
        load(xlsb_with(tmp_path, xlsb_row(2) + xlsb_number(20_000, 1)), FIELDS)
    with pytest.raises(MessageError, match="spans 2,000,000,001 rows"):
        load(ods_with(tmp_path, ods_row(ods_cell("", 'office:value="1"'), times=2 * 10**9)), FIELDS)


@pytest.mark.parametrize("value", [1e11, -1e300])
def test_a_time_beyond_all_bounds_is_named_by_its_row(tmp_path, value):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for row, cell in enumerate(["a", *range(250)]):
        sheet.write(row, 0, cell)
    sheet.write(251, 0, value, xlwt.easyxf(num_format_str="[h]:mm"))
    with (tmp_path / "items.xls").open("wb") as stream:
        book.save(stream)
    with pytest.raises(MessageError, match='Row 252 of the sheet "Data"'):
        load(tmp_path / "items.xls", {"a": "text"})
