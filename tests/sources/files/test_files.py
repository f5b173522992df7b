import gzip
import os
import random

import pyarrow as pa
import pytest

from etlcore.messages import MessageError, MessageLog
from etlcore.sources.checks import check_source
from etlcore.sources.files.formats.text import blocks
from etlcore.sources.files.records import read_source
from etlcore.staging.typing import cast_staged
from tests.sources.files.loading import flow_with, load, read

FIELDS = {"a": "int", "b": "text"}


def test_a_pattern_reads_its_files_in_name_order(tmp_path):
    folder = tmp_path / "exports [2024]"
    (folder / "3.csv").mkdir(parents=True)
    for name, content in {"2.csv": "b;a\ny;2", "1.csv": "a,b\n1,x", "~$1.csv": "lock", "4.txt": ""}.items():
        (folder / name).write_text(content)
    loaded = load(folder / "*.csv", FIELDS)
    assert (loaded.rows, loaded.files, loaded.lines) == ([(1, "x"), (2, "y")], ["1.csv", "2.csv"], [2, 2])


def test_given_files_take_the_place_of_the_sources_path(saved):
    flow = flow_with("missing.csv", FIELDS)
    (table,) = read_source(
        flow.sources["items"], flow.structure("items"), MessageLog(), [saved("a,b\n1,x\n")]
    )
    assert table["b"].to_pylist() == ["x"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("none.csv", "There is no file"),
        ("*.csv", "No file matches"),
        ("", "a folder"),
        ("pipe", "a pipe"),
        ("loop", "cannot be read"),
    ],
)
def test_a_path_that_gives_no_file_is_refused(tmp_path, name, cause):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(MessageError, match=cause):
        load(tmp_path / name, FIELDS)


UNUSABLE = {
    "is empty": b"",
    "is empty,": gzip.compress(b""),
    "blank lines": b"\n \r\n",
    "is binary": random.Random(1).randbytes(5000),
    "UTF-16 with no byte order mark": "a,b\n1,x\n".encode("utf-16-le"),
    "gzip file is damaged": gzip.compress(b"a,b\n" + b"1,x\n" * 100_000)[:-30],
    "limit is 16,384": b"a,b" + b",c" * 20_000,
    "limit of 8 MB": gzip.compress(b"a,b\n" + b"x" * 9_000_000, 1),
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_an_unusable_file_is_refused_naming_the_cause(load_text, cause):
    with pytest.raises(MessageError, match=f"items.csv: .*{cause}"):
        load_text(UNUSABLE[cause], FIELDS)


@pytest.mark.parametrize("block", [50, 333, 100_000])
@pytest.mark.parametrize("end", [b"2,\xfc\n3,x\n", b"2,\xc3"])
def test_bytes_that_do_not_decode_late_in_the_file_are_named_with_their_line(load_text, block, end):
    with pytest.raises(MessageError, match=r'bytes (FC|C3) are not UTF-8.*"encoding"') as raised:
        load_text(("a,b\n" + "1,ü\r\n" * 999).encode() + end, FIELDS, block=block)
    assert raised.value.message.line == 1001


@pytest.mark.parametrize(
    "change",
    [lambda path: path.write_text("a,b\n"), lambda path: os.truncate(path, 99_999), os.remove],
    ids=["rewritten", "longer", "removed"],
)
def test_a_file_that_changes_while_it_is_read_is_refused(saved, monkeypatch, change):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1000)
    path = saved("a,b\n" + "1,x\n" * 5000)
    tables = read(path, FIELDS)
    next(tables)
    change(path)
    with pytest.raises(MessageError, match="changed while it was read"):
        list(tables)


def test_a_package_of_no_rows_converts_to_the_field_types(saved):
    staged = next(read(saved("a,b\n1,x\n"), FIELDS)).slice(0, 0)
    converted = cast_staged(staged, flow_with("", FIELDS).structure("items"), MessageLog())
    assert converted.schema == pa.schema({"a": pa.int64(), "b": pa.string(), "RECORD": pa.int64()})


@pytest.mark.parametrize(
    ("setting", "right", "wrong"),
    [
        ("encoding", "cp1250", "ansi-ish"),
        ("encoding", "UTF-16LE", "base64"),
        ("delimiter", "tab", "semicolon"),
        ("date_format", "DD-MMM-YY HH:MM", "%d/%m/%Y"),
        ("date_format", "M/D/YYYY", "DD/MM"),
    ],
)
def test_a_wrong_setting_is_found_without_the_file(setting, right, wrong):
    assert check_source(flow_with("none.csv", FIELDS, **{setting: right}), "items") == []
    (problem,) = check_source(flow_with("none.csv", FIELDS, **{setting: wrong}), "items")
    assert problem.path == ("sources", "items", setting)


def test_a_column_name_needs_a_header():
    (problem,) = check_source(flow_with("", {"a": {"type": "int", "column": "A"}}, header=False), "items")
    assert problem.path == ("sources", "items", "fields", "a", "column")
