"""Saves one small sheet in each workbook format. A cell is a value, or a number with its format."""

import struct
from zipfile import ZipFile

import xlsxwriter
import xlwt
from xlsxwriter.utility import xl_cell_to_rowcol

from tests.sources.files.formats.workbooks.test_other_workbooks import (
    NAMESPACES,
    ods_cell,
    record,
    wide,
    xlsb_cell,
    xlsb_with,
    zipped,
)

_ODS_NAMESPACES = (
    f'{NAMESPACES} xmlns:style="urn:oasis:names:tc:opendocument:xmlns:style:1.0" '
    'xmlns:number="urn:oasis:names:tc:opendocument:xmlns:datastyle:1.0"'
)
_DIGITS = '<number:number number:decimal-places="{}" number:min-integer-digits="{}" {}>{}</number:number>'
_ODS_STYLES = {
    "00000": _DIGITS.format(0, 5, "", ""),
    "000-000": _DIGITS.format(0, 6, "", '<number:embedded-text number:position="3">-</number:embedded-text>'),
    '"CC"0000': "<number:text>CC</number:text>" + _DIGITS.format(0, 4, "", ""),
    "#,##0.00": _DIGITS.format(2, 1, 'number:grouping="true"', ""),
}


def _cells(rows):
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if cell != "":
                yield row, column, *(cell if isinstance(cell, tuple) else (cell, "General"))


def _ranges(merged):
    """Top, left, bottom and right of each range such as A2:A3, from 0."""
    return [sum(map(xl_cell_to_rowcol, each.split(":")), ()) for each in merged.split()]


def xlsx(folder, rows, merged="", hidden=(), **more_sheets):
    with xlsxwriter.Workbook(folder / "items.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        sheets = {name: book.add_worksheet(name) for name in (*more_sheets, "Data")}
        sheets["Data"].protect("secret")
        for each in merged.split():
            sheets["Data"].merge_range(each, "")
        for number in hidden:
            sheets["Data"].set_row(number - 1, options={"hidden": True})
        for name, own in (more_sheets | {"Data": rows}).items():
            for row, column, value, code in _cells(own):
                style = None if code == "General" else book.add_format({"num_format": code})
                sheets[name].write(row, column, value, style)
    return folder / "items.xlsx"


def xls(folder, rows, merged="", hidden=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data", cell_overwrite_ok=True)
    sheet.protect, sheet.password = True, "secret"
    for top, left, bottom, right in _ranges(merged):
        sheet.merge(top, bottom, left, right)
    for row, column, value, code in _cells(rows):
        sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
    for number in hidden:
        sheet.row(number - 1).hidden = True
    with (folder / "items.xls").open("wb") as stream:
        book.save(stream)
    return folder / "items.xls"


def xlsb(folder, rows, merged="", hidden=()):
    codes = list(dict.fromkeys(code for *_, code in _cells(rows)))
    cells = b""
    for number, own in enumerate(rows):
        cells += record(0, struct.pack("<I7xB5x", number, 0x10 if number + 1 in hidden else 0))
        for _, column, value, code in _cells([own]):
            if isinstance(value, str):
                cells += xlsb_cell(6, column, wide(value))
            else:
                cells += record(5, struct.pack("<IId", column, codes.index(code), value))
    merges = [
        record(176, struct.pack("<4I", top, bottom, *sides)) for top, bottom, *sides in _by_axis(merged)
    ]
    after = record(177, struct.pack("<I", len(merges))) + b"".join(merges) + record(178) if merges else b""
    path = xlsb_with(folder, cells, header=b"", after=after)
    formats = b"".join(record(44, struct.pack("<H", 164 + at) + wide(code)) for at, code in enumerate(codes))
    styles = b"".join(record(47, struct.pack("<HH12x", 0, 164 + at)) for at in range(len(codes)))
    count = struct.pack("<I", len(codes))
    with ZipFile(path, "a") as archive:
        archive.writestr("xl/styles.bin", record(615, count) + formats + record(617, count) + styles)
    return path


def _by_axis(merged):
    return [(top, bottom, left, right) for top, left, bottom, right in _ranges(merged)]


def ods(folder, rows, merged="", hidden=()):
    names = {code: f"s{number}" for number, code in enumerate(_ODS_STYLES)}
    styles = "".join(
        f'<number:number-style style:name="n{name}">{_ODS_STYLES[code]}</number:number-style>'
        f'<style:style style:name="{name}" style:family="table-cell" style:data-style-name="n{name}"/>'
        for code, name in names.items()
    )
    spans = {
        (top, left): f'table:number-rows-spanned="{bottom - top + 1}" '
        f'table:number-columns-spanned="{right - left + 1}"'
        for top, left, bottom, right in _ranges(merged)
    }
    grid = [[ods_cell("", "")] * len(own) for own in rows]
    for row, column, value, code in _cells(rows):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        style = f'table:style-name="{names.get(code, "Default")}" {spans.get((row, column), "")}'
        grid[row][column] = ods_cell(str(value), f"office:value-type={kind} {style}")
    table = "".join(
        f'<table:table-row table:visibility="{"filter" if number in hidden else "visible"}">'
        f"{''.join(cells)}</table:table-row>"
        for number, cells in enumerate(grid, 1)
    )
    content = (
        f"<office:document-content {_ODS_NAMESPACES}><office:automatic-styles>{styles}"
        f'</office:automatic-styles><office:body><office:spreadsheet><table:table table:name="Data">{table}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": content,
    }
    return zipped(folder / "items.ods", parts)


EVERY_FORMAT = (xlsx, xls, xlsb, ods)
