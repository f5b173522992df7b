"""Formulas whose saved result is 0 or empty, in each format that programs write without calculating."""

import struct

import pytest
import xlsxwriter
import xlwt

from tests.sources.files import books
from tests.sources.files.formats.workbooks.test_other_workbooks import ods_cell, ods_row, ods_with
from tests.sources.files.loading import load

FIELDS = {"a": "dec(9,2)"}
# Each format has the formula in A2 and A3, beside the numbers 4 and 0.
FORMULAS = {
    "product": ("B{0}*2", "[.B{0}]*2", "RC[1]*2"),
    "choice": ("IF(B{0}>1,B{0},0)", "IF([.B{0}]&gt;1;[.B{0}];0)", "IF(RC[1]&gt;1,RC2,0)"),
    "unknown": ("SQRT(B{0})", "SQRT([.B{0}])", "SQRT(RC[1])"),
}
ROWS = ((2, 4), (3, 0))


def xlsx(folder, *rows):
    with xlsxwriter.Workbook(folder / "items.xlsx") as book:
        sheet = book.add_worksheet()
        book.add_worksheet("The rates").write_column("A1", [0, 0.5])
        sheet.write_row("A1", ["a", "b"])
        for at, (formula, result, beside) in enumerate(rows, 1):
            sheet.write_formula(at, 0, formula.format(at + 1), None, result)
            sheet.write(at, 1, beside)
    return folder / "items.xlsx"


def by_xlsxwriter(folder, formula):
    return xlsx(folder, *((formula[0], 0, number) for _, number in ROWS))


def xls(folder, formula):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    sheet.write(0, 0, "a")
    sheet.write(0, 1, "b")
    for line, number in ROWS:
        sheet.write(line - 1, 0, xlwt.Formula(formula[0].format(line)))
        sheet.write(line - 1, 1, number)
    book.save(str(folder / "items.xls"))
    return folder / "items.xls"


def xls_with_zeros(folder, formula):
    path = xls(folder, formula)
    path.write_bytes(path.read_bytes().replace(struct.pack("<Q", 0xFFFF000000000003), bytes(8)))
    return path


def ods(folder, formula):
    def number(value, more=""):
        return ods_cell(value, f'office:value-type="float" office:value="{value}" {more}')

    rows = (number(0, f'table:formula="of:={formula[1].format(at)}"') + number(each) for at, each in ROWS)
    return ods_with(folder, *map(ods_row, rows))


def xml(folder, formula, result=0):
    def cell(value, kind="Number", more=""):
        return f'<Cell {more}><Data ss:Type="{kind}">{value}</Data></Cell>'

    own = cell(result, more=f'ss:Formula="={formula[2]}"')
    rows = [cell("a", "String") + cell("b", "String"), *(own + cell(number) for _, number in ROWS)]
    (folder / "items.xml").write_text(
        '<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet>'
        f"<Table><Row>{'</Row><Row>'.join(rows)}</Row></Table></Worksheet></Workbook>"
    )
    return folder / "items.xml"


def verdict(path):
    loaded = load(path, FIELDS)
    assert all("a formula with no result" in text for text in loaded.rejected.values())
    return list(loaded.rejected), "may never have been calculated" in loaded.said("W")


@pytest.mark.parametrize("save", [by_xlsxwriter, xls_with_zeros, ods, xml])
@pytest.mark.parametrize("name", FORMULAS)
def test_a_false_zero_is_rejected_and_one_that_cannot_be_told_is_held(tmp_path, save, name):
    assert verdict(save(tmp_path, FORMULAS[name])) == (([], True) if name == "unknown" else ([2], False))


def test_an_empty_result_is_none_where_the_formula_gives_a_number(tmp_path):
    assert verdict(xls(tmp_path, FORMULAS["product"])) == ([2, 3], False)
    assert verdict(xls(tmp_path, ['IF(B{0}>9,1,"")'])) == ([], False)
    assert verdict(xls(tmp_path, FORMULAS["unknown"])) == ([], True)
    assert verdict(xml(tmp_path, FORMULAS["unknown"], "")) == ([2, 3], False)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([('=IF(B{0}="V1",5,0)', 0, "V0"), ('=IF(B{0}="V1",5,0)', 0, "V1")], ([3], False)),
        ([("=B{0}*'The rates'!$A$1", 0, 4), ("=B{0}*'The rates'!$A$2", 0, 4)], ([3], False)),
        ([("=A3*2", 0, 1), ("=B3-0.1-0.2", 0, 0.3)], ([], False)),
        ([("=SQRT(B{0})", 0, 0), ("=SQRT(B{0})", 2, 4), ("=SQRT(B{0})", 0, 0)], ([], False)),
        ([("=SQRT(B{0})", 2, 4), ("=SQRT(B{0})", 0, 9)], ([], True)),
        ([("=A2", 0, 1), ("=Gone!A1", 0, 1)], ([], True)),
    ],
)
def test_zeros_in_a_workbook_that_asks_to_be_calculated(tmp_path, rows, expected):
    assert verdict(xlsx(tmp_path, *rows)) == expected


@pytest.mark.parametrize("formula", ["=SUBTOTAL(9,B2:B4)", "=Gone!A1"])
def test_a_total_that_may_not_be_calculated_is_passed_over(tmp_path, formula):
    rows = [["item", "a"], ["Rent", 4], ["Fees", 5], ["Fuel", 7], ["Total", formula]]
    loaded = load(books.xlsx(tmp_path, rows), {"item": "text", **FIELDS})
    assert (len(loaded.rows), loaded.rejected, loaded.said("W")) == (3, {}, "")


def test_a_result_in_the_same_row_vouches_for_a_column_of_zeros(tmp_path):
    cell = 'office:value-type="float" office:value="{}" table:formula="of:=SQRT([.C2])"'
    row = ods_row(ods_cell(0, cell.format(0)) + ods_cell(2, cell.format(2)))
    assert verdict(ods_with(tmp_path, row, row)) == ([], False)
