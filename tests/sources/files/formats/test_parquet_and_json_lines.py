import gzip
import tempfile
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from etlcore.messages import MessageError
from tests.sources.files.loading import load


@pytest.fixture
def parquet(tmp_path):
    def save(**columns):
        pq.write_table(pa.table(columns), tmp_path / "items.parquet")
        return tmp_path / "items.parquet"

    return save


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet_values_arrive_exactly(parquet, saved, pack):
    moment, amount = datetime(2024, 3, 2, 10, 11, 12, 13, tzinfo=UTC), Decimal("12345678901234567890.123")
    path = parquet(
        N=[9007199254740993, None],
        d=[amount, None],
        at=[moment, None],
        day=[date.max, None],
        t=[" 0042", None],
    )
    fields = {"t": "text", "n": "int", "d": "dec(25,3)", "at": "timestamp", "day": "date"}
    loaded = load(saved(pack(path.read_bytes()), "copy"), fields, decimal=",")
    assert loaded.rows == [
        (" 0042", 9007199254740993, amount, moment, date.max),
        ("", None, None, None, None),
    ]


def test_a_parquet_value_that_does_not_fit_rejects_its_row(parquet):
    loaded = load(parquet(v=[1.005, 1000.0]), {"v": "dec(3,2)"})
    assert (loaded.values, list(loaded.rejected)) == ([Decimal("1.01")], [2])


def test_parquet_that_cannot_give_the_fields_is_refused(parquet, saved):
    path = parquet(items=[[1]], raw=[b"\xff"])
    for fields, cause in [
        ({"item": "int"}, "missing"),
        ({"items": "text"}, "list"),
        ({"raw": "text"}, "not text"),
    ]:
        with pytest.raises(MessageError, match=cause):
            load(path, fields)
    with pytest.raises(MessageError, match="damaged or cut short"):
        load(saved(path.read_bytes()[:-20]), {"raw": "text"})


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_json_numbers_keep_every_digit(load_text, pack):
    content = b'{"N": 9007199254740993, "d": 1234567890123456789.125, "t": {"k": [1.10, "\\u00fc"]}}\n\n'
    content += b'{"t": 42, "d": "0,5", "n": null, "more": 1}\n{"t": "x"}'
    loaded = load_text(pack(content), {"n": "int", "d": "dec(25,3)", "t": "text"})
    assert loaded.rows == [
        (9007199254740993, Decimal("1234567890123456789.125"), '{"k": [1.10, "ü"]}'),
        (None, 0.5, "42"),
        (None, None, "x"),
    ]
    assert loaded.lines == [1, 3, 4]


@pytest.mark.parametrize(
    "line",
    ['{"v": "x"', "[1]", '{"v": 1, "v": 2}', '{"v": "\\ud800"}', pytest.param("[" * 100_000, id="deep")],
)
def test_a_line_that_is_no_json_object_is_rejected(saved, line):
    loaded = load(saved(f'{line}\n{{"v": "y"}}\n', "items.jsonl"), {"v": "text"})
    assert loaded.values == ["y"]
    assert loaded.rejected[1].startswith("No JSON object")


def test_a_key_that_no_object_has_is_a_missing_column(load_text):
    with pytest.raises(MessageError, match='"amount" is missing; the nearest header is "amonut"'):
        load_text('{"id": 1, "amonut": 2}\n', {"id": "int", "amount": "int"})


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_full_temporary_disk_is_not_blamed_on_the_file(parquet, monkeypatch, is_packed):
    fields = {f"c{number}": "int" for number in range(101)}
    path = parquet(**dict.fromkeys(fields, pa.arange(0, 3000)))
    if is_packed:
        path.write_bytes(gzip.compress(path.read_bytes(), 1))
    for place in ("tempfile.TemporaryFile", "etlcore.sources.files.formats.parquet.TemporaryFile"):
        monkeypatch.setattr(place, lambda: Path("/dev/full").open("w+b"))  # noqa: SIM115
    with pytest.raises(MessageError, match=f"The disk of {tempfile.gettempdir()} is full"):
        load(path, fields)
