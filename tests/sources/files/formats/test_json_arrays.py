"""JSON that holds its records in an array."""

import json
from decimal import Decimal

import pytest

from etlcore.messages import MessageError, MessageLog
from etlcore.sources.files.formats.text import blocks
from etlcore.sources.files.proposing.preview import preview
from tests.sources.files.loading import flow_with, load

FIELDS = {"id": "text", "net": "dec(25,3)"}
RECORDS = [{"id": 'a"], {', "net": 1.5, "x": [{"id": 7}]}, {"net": -20000, "id": "é😀"}]
ROWS = [('a"], {', Decimal("1.5")), ("é😀", -20000)]
SHAPES = {
    "array": RECORDS,
    "OData 4": {"@odata.context": "x", "value": RECORDS, "count": 2.5e10},
    "OData 2": {"d": {"results": RECORDS}},
    "beside others": {"links": [{"id": 1}] * 3, "errors": [], "tags": ["x"], "data": RECORDS, "id": "answer"},
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("indent", "block"), [(None, 3), (2, 7), (0, 1000)])
def test_the_array_is_found_however_it_is_wrapped_and_printed(saved, shape, indent, block):
    path = saved(json.dumps(SHAPES[shape], indent=indent, ensure_ascii=not indent))
    assert load(path, FIELDS, block).rows == ROWS
    assert list(preview(flow_with(path, FIELDS).sources["items"], path, MessageLog()).fields)[:2] == [*FIELDS]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_numbers_keep_every_digit_and_records_tell_their_line(load_text, encoding):
    content = '\n[\n {"id": 1.10,\n  "net": 1234567890123456789.125},\n\n 5, {"id": 2},\r\n\r\n {"net": "x"}]'
    loaded = load_text(content.encode(encoding), FIELDS)
    assert loaded.rows == [("1.10", Decimal("1234567890123456789.125")), ("2", None)]
    assert (loaded.lines, list(loaded.rejected)) == ([3, 7], [6, 8])


def test_only_a_record_is_limited_and_not_the_line(saved, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_ROW_BYTES", 200)
    loaded = load(saved(json.dumps({"value": RECORDS * 50})), FIELDS, 64)
    assert (loaded.rows, loaded.lines) == (ROWS * 50, list(range(1, 101)))
    with pytest.raises(MessageError, match="record or value is longer than the limit"):
        load(saved(json.dumps([{"id": "x" * 500}])), FIELDS, 64)


@pytest.mark.parametrize("start", ["[\n", '{"value": [\n'])
def test_a_document_that_is_cut_anywhere_is_refused(saved, start):
    whole = start + '{"id": "a", "net": 1}\n,{"id": "b", "net": 22}\n]' + "}" * start.count("{")
    assert len(load(saved(whole), FIELDS).rows) == 2
    for end in range(len(start) + 1, len(whole)):
        with pytest.raises(MessageError, match="damaged or cut short"):
            load(saved(whole[:end]), FIELDS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"id": 1, "net": 1} {"id": 2}]', "Expecting ',' or ']'"),
        ('[{"id": 1, "net": 1}] Fatal error', "other text follows"),
        pytest.param('[{"id": ' + "[" * 100_000, "nested too deeply", id="deep"),
        ('[{"id": 1, "netto": 1}]', 'nearest header is "netto"'),
        ('{"data": [{"Id": 1, "netto": 1}], "errors": []}', 'nearest header is "netto"'),
        ('{"data": [], "errors": [{"text": "Denied"}]}', "is missing"),
        ('{"error": {"code": 401, "details": []}}', "is missing"),
    ],
)
def test_faults(load_text, content, cause):
    with pytest.raises(MessageError, match=cause):
        load_text(content, FIELDS)


@pytest.mark.parametrize("content", ["[]", '{"d": {"results": [ ]}}', '{"links": [{"rel": 1}], "value": []}'])
def test_an_empty_array_brings_nothing(load_text, content):
    assert "Nothing came" in load_text(content, FIELDS).said()


def test_of_two_arrays_that_fit_one_is_chosen(load_text):
    content = json.dumps({"account": {"booked": RECORDS[:1], "pending": RECORDS[1:]}})
    with pytest.raises(MessageError, match="all fit") as raised:
        load_text(content, FIELDS)
    chosen = [load_text(content, FIELDS, sheet=each.value).rows for each in raised.value.message.remedies]
    assert chosen == [ROWS[:1], ROWS[1:]]


def test_objects_and_pages_that_follow_each_other_are_all_read(load_text):
    for parts in (RECORDS, [[each] for each in RECORDS], [{"value": [each]} for each in RECORDS]):
        assert load_text("\n".join(json.dumps(part, indent=1) for part in parts), FIELDS).rows == ROWS


def test_a_single_json_line_is_a_record_even_if_it_holds_an_array(load_text):
    assert load_text('{"id": "a", "net": 3, "items": [{"id": "b", "net": 1}]}\n', FIELDS).rows == [("a", 3)]


@pytest.mark.parametrize("content", ['[{"id": "a"}]', '{"id": "a"}\n{"id": "a"}'])
def test_an_optional_field_may_have_no_key(load_text, content):
    assert load_text(content, FIELDS | {"net": {"type": "int", "optional": True}}).rows[0] == ("a", None)
