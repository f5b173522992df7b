import csv
import io

import pyarrow as pa
import pytest

from etlcore.destinations.files.spreadsheets import defused


@pytest.mark.parametrize(
    "field_type", ["int", "char(8)", "numc(18)", "text", {"type": "dec(20,0)", "key_figure": False}]
)
@pytest.mark.parametrize("cell", ["4.00638E+12", "4,00638E+12", "1.23457e+11", "4E+15", "4.00638E12"])
def test_a_code_that_has_lost_digits_rejects_its_record(load_cells, field_type, cell):
    loaded = load_cells(field_type, "1", cell)
    assert len(loaded.values) == 1
    assert "digits, as a spreadsheet took the code for a number" in loaded.rejected[3]


def test_amounts_short_codes_and_whole_ones_stay_readable(load_cells):
    assert load_cells("dec(20,2)", "4.00638E+12").values == load_cells("float", "4.00638E+12").values
    assert load_cells("int", "1.5E+3", "4.006381333931E+12").values == [1500, 4006381333931]
    texts = ["1E5", "1E12", "2.5E+3", "A 4.00638E+12"]
    assert load_cells("text", *texts).values == texts


@pytest.mark.parametrize("written", ['="{}"', '"=""{}"""'])
def test_a_formula_that_guards_a_cell_is_no_part_of_it(load_text, written):
    fields = {"a": "char(4)", "b": "numc(6)", "c": "int", "d": "date", "e": "float", "f": "text"}
    cells = ("0001  ", "0001", "1.000", "2024-03-02", "0,5", "")
    loaded = load_text("a;b;c;d;e;f\n" + ";".join(map(written.format, cells)) + "\n", fields)
    assert list(map(str, loaded.rows[0])) == ["0001", "000001", "1000", "2024-03-02", "0.5", ""]


def test_other_formulas_and_the_texts_of_json_stay_as_they_are(load_cells, load_text):
    assert load_cells("text", "=A1", '"=""a""&""b"""', "'-x").values == ["=A1", '="a"&"b"', "'-x"]
    assert load_text('{"a": "=\\"0001\\""}\n', {"a": "text"}).values == ['="0001"']


def test_what_a_destination_writes_for_spreadsheets_is_read_back(load_text):
    texts = ["=1+1", '="0001"', "+49 30", "-", "@you", "'=x", "''-x", "'t Hooft", "a=b"]
    written = io.StringIO()
    csv.writer(written).writerows([["a"], *zip(defused(pa.table({"a": texts}))["a"].to_pylist())])
    assert load_text(written.getvalue().encode("utf-8-sig"), {"a": "text"}).values == texts
