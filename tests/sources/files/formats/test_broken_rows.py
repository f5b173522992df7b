import pytest

from etlcore.sources.files.formats.separated import layout
from etlcore.sources.files.formats.text import blocks

FIELDS = {"a": "int", "b": "text", "c": "int"}


@pytest.fixture(params=[1, 7, 30, 4096])
def load_rows(request, load_text):
    """Loads rows that stand behind the lines read for the layout, so that they meet block boundaries."""

    def load(rows, header="a,b,c"):
        loaded = load_text(
            "\n" * (layout.SAMPLE_LINES - 1) + f"{header}\n{rows}", FIELDS, block=request.param
        )
        lines = [line - layout.SAMPLE_LINES + 1 for line in loaded.lines]
        rejected = {
            line - layout.SAMPLE_LINES + 1: why.split(":")[0] for line, why in loaded.rejected.items()
        }
        return dict(zip(lines, loaded.rows, strict=True)), rejected

    return load


def test_rows_with_too_many_or_too_few_cells_are_rejected_with_their_lines(load_rows):
    rows, rejected = load_rows('1,x,1\n2,x,2,9\n\n3,"two\r\nlines",3\n4,x\n5,x,5,\nsix,x,6\n7,x,7')
    assert rows == {2: (1, "x", 1), 5: (3, "two\r\nlines", 3), 10: (7, "x", 7)}
    assert rejected == {3: "Too many cells", 7: "Too few cells", 8: "Too many cells", 9: "Field a"}


@pytest.mark.parametrize(("cell", "value"), [("z", "z"), ('"z"', "z"), ('""', ""), ('",z"', ",z")])
def test_an_unclosed_quote_rejects_its_own_line_only(load_rows, cell, value):
    rows, rejected = load_rows(f'1,"open,1\n2,y,2\n3,{cell},3\n')
    assert (rows, rejected) == ({3: (2, "y", 2), 4: (3, value, 3)}, {2: "Unclosed quote"})


def test_two_unclosed_quotes_do_not_close_each_other(load_rows):
    rows, rejected = load_rows('1,"open,1\n2,y,2\n3,"open,3\n4,y,"4')
    assert (rows, rejected) == ({3: (2, "y", 2)}, dict.fromkeys([2, 4, 5], "Unclosed quote"))


def test_a_row_of_several_lines_with_a_cell_too_many_is_one_rejected_record(load_rows):
    assert load_rows('1,"x\n2",y,3\n4,z,4\n') == ({4: (4, "z", 4)}, {2: "Too many cells"})


def test_an_unclosed_quote_is_given_up_at_the_row_limit(load_text, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_ROW_BYTES", 500)
    loaded = load_text('a,b,c\n1,"open,1\n' + "2,y,2\n" * 1000, FIELDS, block=100)
    assert (list(loaded.rejected), loaded.lines) == ([2], list(range(3, 1003)))


def test_a_cell_that_spills_into_the_trailing_empty_column_rejects_its_row(load_text):
    loaded = load_text("a,b,c,\n1,x,1\n2,x,2\n3,x,3,50\n", FIELDS)
    assert (loaded.lines, list(loaded.rejected)) == ([2, 3], [4])
    assert loaded.rejected[4].endswith("The line reads: 3,x,3,50")


def test_each_cause_has_its_own_message_number(load_text):
    loaded = load_text('a,b,c\n1,x\n1,x,1,1\n1,"x,1\n', FIELDS)
    assert [message.kind for message in loaded.log.rejections.values()] == [
        ("E", "FILE", n) for n in (21, 20, 22)
    ]
