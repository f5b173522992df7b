import io

import pyarrow as pa
from python_calamine import CalamineWorkbook

from monitor.stores.export import write_workbook


def test_text_that_looks_like_markup_or_a_formula_stays_text_in_a_workbook():
    texts = ["<r>a & b</r>", "{=SUM(A1)}", "=1+1", "http://example.com", "010"]
    table, file = pa.table({"text": texts}), io.BytesIO()
    write_workbook(file, table.schema, [table])
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(file.getvalue())).get_sheet_by_index(
        0, load_merged_cells=False
    )
    assert sheet.to_python() == [["text"], *([text] for text in texts)]
