"""The sheet with the columns, whatever its name, and the header in it."""

import pytest
import xlsxwriter

from etlcore.messages import MessageError
from tests.sources.files.books import xlsx
from tests.sources.files.formats.workbooks.test_sheets_as_shown import columns_of
from tests.sources.files.loading import load

HEADER = ["site", "item", "cost"]
DATA = [HEADER, ["Linz", "Bolts", 3], ["Linz", "Nuts", 8], ["Graz", "Pins", 2], ["Wels", "Pins", 6]]
BESIDE = {
    "notes": [["Sent by"], ["Controlling"]],
    "long notes": [[f"Remark {number}"] for number in range(40)],
    "cover": [["Monthly report"], *([f"Topic {letter}", "Some words"] for letter in "abcdefghij")],
    "summary": [["Row Labels", "Sum of cost"], ["Linz", 11], ["Other", 8], ["Grand Total", 19]],
}


@pytest.mark.parametrize("other", BESIDE)
def test_a_first_look_finds_the_data_beside_another_sheet(tmp_path, other):
    path = xlsx(tmp_path, DATA, Other=BESIDE[other])
    assert columns_of(path) == HEADER
    loaded = load(path, dict.fromkeys(HEADER, "text"))
    assert (len(loaded.rows), 'Not read: "Other"' in loaded.said()) == (4, True)


@pytest.mark.parametrize("other", [DATA[:2], [["name", "town", "limit"], *DATA[2:]]])
def test_two_sheets_with_records_ask_and_offer_each(tmp_path, other):
    with pytest.raises(MessageError, match='"Other", "Data" all hold a table') as refusal:
        columns_of(xlsx(tmp_path, DATA, Other=other))
    offered = [(remedy.path, remedy.value) for remedy in refusal.value.message.remedies]
    assert offered == [(("sources", "items", "sheet"), name) for name in ("Other", "Data")]


def test_a_hidden_sheet_that_alone_has_the_columns_is_offered(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "items.xlsx") as book:
        book.add_worksheet("Front").write(0, 0, "Welcome")
        book.add_worksheet("Raw").write_column(0, 0, ["v", 1])
        book.get_worksheet_by_name("Raw").hide()
    with pytest.raises(MessageError, match='Only the hidden sheet "Raw"'):
        load(tmp_path / "items.xlsx", {"v": "int"})


def test_the_header_is_in_the_row_that_the_source_names(tmp_path):
    path = xlsx(tmp_path, [["cost", "item"], [1, "old"], [], *DATA[:2]], Notes=BESIDE["notes"])
    loaded = load(path, {"item": "text", "cost": "int"}, header_row=4)
    assert (loaded.rows, loaded.said("W"), columns_of(path, header_row=4)) == ([("Bolts", 3)], "", HEADER)
    with pytest.raises(MessageError, match="No header starts on line 3"):
        load(path, {"item": "text"}, header_row=3)


def test_an_optional_field_is_empty_where_the_sheet_lacks_its_column(tmp_path):
    loaded = load(xlsx(tmp_path, DATA[:2]), {"item": "text", "tax": {"type": "int", "optional": True}})
    assert loaded.rows == [("Bolts", None)]
