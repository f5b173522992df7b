from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from etlcore.messages import MessageError
from tests.sources.files.loading import load

FIELDS = {"doc": "text", "name": "text", "amount": "dec(9,2)"}
START = "doc,name,amount,pieces,note\n0001,Tea,12.50,3,urgent\n0002,Coffee,7.25,12,by post\n"
OPTIONAL = {"doc": "text", "unit": {"type": "text", "optional": True}, "n": {"type": "int", "optional": True}}


@pytest.mark.parametrize("block", [3, 4096])
@pytest.mark.parametrize("rows", ["0003,Oil,4.00\n", "0003,Oil,4,2\n", "0003,Oil,4.00,2\n0003,Oil,4.00"])
def test_a_row_may_leave_off_columns_that_no_field_takes(load_text, rows, block):
    loaded = load_text(START + rows, FIELDS, block=block)
    assert (set(loaded.rows[2:]), loaded.rejected) == ({("0003", "Oil", Decimal(4))}, {})


def test_all_rows_may_be_shorter_than_the_header(load_text):
    assert load_text("a,b,c,d\n1,2\n30,40\n", {"a": "int", "b": "int"}).rows == [(1, 2), (30, 40)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0003,Oil\n", "the row has 2, not 5"),
        ("0003,Oil4.00,2,urgent\n", 'missing at "Oil4.00"'),
        ("0003Oil,4.00,2,urgent\n", "separator seems to be missing"),
        ("0003,Oil,4.002,urgent\n", 'missing at "4.002"'),
        ("0003,Oil,4", "cut off"),
        ("0003,Oil,4.00,2", "cut off"),
    ],
)
def test_a_row_that_has_lost_a_separator_or_its_end_is_rejected(load_text, rows, cause):
    loaded = load_text(START + rows, FIELDS)
    assert (loaded.lines, cause in loaded.rejected[4]) == ([2, 3], True)


def test_a_file_of_short_rows_that_ends_within_an_amount_is_not_taken_for_whole(load_text):
    assert list(load_text(START + "0003,Oil,4.00\n0004,Salt,41.2", FIELDS).rejected) == [5]


def test_a_lone_short_row_among_columns_of_one_kind_is_rejected(load_text):
    content = "a,b,c\n" + "".join(f"{n},{n + 1},{n + 2}\n" for n in range(12)) + "45,6\n"
    assert list(load_text(content, {"a": "int", "b": "int"}).rejected) == [14]


def test_the_halves_of_a_row_with_an_unquoted_line_break_are_rejected(load_text):
    content = "doc,name,amount\n1,Tea,1.50\n2,Green\ntea,2.50\n"
    assert list(load_text(content, {"doc": "text", "name": "text"}).rejected) == [3, 4]


@pytest.mark.parametrize(
    ("content", "header"), [("n;doc\n5;A\n", True), ("n;doc\n\n5;A\n", True), ("A\n", False)]
)
def test_an_optional_field_is_empty_where_a_file_lacks_its_column(load_text, content, header):
    loaded = load_text(content, OPTIONAL, header=header)
    assert (loaded.rows, "are empty: unit" in loaded.said()) == ([("A", "", 5 if header else None)], True)


def test_a_parquet_file_may_lack_an_optional_column(tmp_path):
    pq.write_table(pa.table({"doc": ["A"], "unit": ["kg"]}), tmp_path / "items.parquet")
    assert load(tmp_path / "items.parquet", OPTIONAL).rows == [("A", "kg", None)]


def test_a_missing_column_is_offered_as_optional(load_text):
    with pytest.raises(MessageError, match='"optional: true"') as raised:
        load_text("doc,amount\n1,2\n", FIELDS)
    (remedy,) = raised.value.message.remedies
    assert (remedy.path, remedy.value) == (("sources", "items", "fields", "name", "optional"), True)


def test_a_file_with_none_of_the_columns_is_refused_although_all_are_optional(load_text):
    with pytest.raises(MessageError, match="is missing"):
        load_text("x,y\n1,2\n", {"n": OPTIONAL["n"]})
