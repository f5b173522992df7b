import pytest

from etlcore.messages import MessageError
from etlcore.sources.checks import check_source
from tests.sources.files.loading import flow_with

FIELDS = {"doc": "int", "name": "text", "note": "text"}
HEADER = "doc,name,note\n"


def held(loaded):
    return [message for message in loaded.log.kept if message.kind.type == "W"]


def as_settings(remedy):
    return {remedy.path[-1]: remedy.value}


@pytest.mark.parametrize("block", [3, 4096])
@pytest.mark.parametrize(
    "note",
    [
        "Rang.\nSend bolts, nuts, washers.\nNot red, not blue, not green.",
        "12 High St, Flat 3,\nLeeds, Yorks, UK",
    ],
)
def test_lines_of_a_quoted_cell_that_have_as_many_commas_as_a_row_are_one_cell(load_text, note, block):
    loaded = load_text(f'{HEADER}1,Acme,"{note}"\n2,Bolt,ok\n', FIELDS, block=block)
    assert (loaded.rows, loaded.rejected, held(loaded)) == ([(1, "Acme", note), (2, "Bolt", "ok")], {}, [])


@pytest.mark.parametrize("doc", ["int", "text"])
def test_two_stray_quotes_around_records_are_held_until_a_setting_decides(load_text, doc):
    content, fields = f'{HEADER}1,"Pipe,a\n2,Nut,b\n3,Rod 5",c\n4,Pin,d\n', FIELDS | {"doc": doc}
    (message,) = held(load_text(content, fields))
    assert (message.line, "from line 2 to line 4" in message.text) == (2, True)
    settled = [load_text(content, fields, **as_settings(remedy)) for remedy in message.remedies]
    assert [([row[1] for row in each.rows], list(each.rejected), held(each)) for each in settled] == [
        (["Pipe,a\n2,Nut,b\n3,Rod 5", "Pin"], [], []),
        (["Nut", 'Rod 5"', "Pin"], [2], []),
        (['"Pipe', "Nut", 'Rod 5"', "Pin"], [], []),
    ]


@pytest.mark.parametrize("end", ['x,y,z",extra\n', 'x,5" y,z"\n', "x,y"])
def test_a_piece_of_a_damaged_quoted_cell_is_never_published(load_text, end):
    loaded = load_text(f'{HEADER}A,Acme,"Rang.\nbolts, nuts, washers\n{end}', FIELDS | {"doc": "text"})
    assert 2 in loaded.rejected
    assert held(loaded) or not loaded.rows


@pytest.mark.parametrize("block", [3, 4096])
@pytest.mark.parametrize(
    ("content", "key", "name"),
    [
        (HEADER + r'1,"a \"b\" c",x', "escape", 'a "b" c'),
        (HEADER + r'1,"24\"",x', "escape", '24"'),
        (HEADER + r"1,24\",x", "escape", '24"'),
        (HEADER + r"1,a\,b,x", "escape", "a,b"),
        ("'doc','name','note'\n'1','a','x'", "quote", "a"),
        (HEADER + "1,'a','x'", "quote", "a"),
        (HEADER + "1,'a,b',x", "quote", "a,b"),
        (HEADER + "1,'O''Brien',x", "quote", "O'Brien"),
        (HEADER + "1,'a\nb',x", "quote", "a\nb"),
    ],
)
def test_a_plainly_different_dialect_is_refused_with_the_setting_that_reads_it(
    load_text, content, key, name, block
):
    with pytest.raises(MessageError, match=f'"{key}"') as raised:
        load_text(content, FIELDS, block=block)
    loaded = load_text(content, FIELDS, block=block, **as_settings(raised.value.message.remedies[0]))
    assert loaded.rows == [(1, name, "x")]


def test_backslashes_and_apostrophes_of_valid_csv_are_text(load_text):
    content = HEADER + '1,"C:\\data\\",\'t Hooft\n2,D:\\,Jones\'\n3,"{""a"": ""\\""""}",\'Hi\'\n\n'
    assert load_text(content, FIELDS).rows == [
        (1, "C:\\data\\", "'t Hooft"),
        (2, "D:\\", "Jones'"),
        (3, '{"a": "\\""}', "'Hi'"),
    ]


def test_a_stated_dialect_is_not_questioned(load_text):
    loaded = load_text(HEADER + "1,'a',24\\\"\n2,'b',x\n", FIELDS, quote='"', escape="none")
    assert loaded.rows == [(1, "'a'", '24\\"'), (2, "'b'", "x")]


@pytest.mark.parametrize("more", ["", '2,"\\"",x\n'])
def test_an_escape_sign_before_an_ordinary_character_is_text(load_text, more):
    loaded = load_text(HEADER + "1,C:\\data,\\N\n" + more, FIELDS, escape="\\")
    assert loaded.rows[0] == (1, "C:\\data", "\\N")


@pytest.mark.parametrize("header", ["", "doc^name^note\n"])
def test_excels_first_line_gives_the_separator(load_text, header):
    loaded = load_text(f"sep=^\r\n{header}1^a,b,c^x\n", FIELDS, header=bool(header))
    assert (loaded.rows, loaded.rejected) == ([(1, "a,b,c", "x")], {})


def test_header_row_finds_a_header_far_down_and_settles_what_stands_above_it(load_text):
    content = "7,looks like,a record\n" * 900 + HEADER + "1,a,x\n"
    with pytest.raises(MessageError, match='"header_row"'):
        load_text(content, FIELDS)
    loaded = load_text(content, FIELDS, header_row=901, block=512)
    assert (loaded.rows, loaded.lines, held(loaded)) == ([(1, "a", "x")], [902], [])
    with pytest.raises(MessageError, match="No header starts on line 950"):
        load_text(content, FIELDS, header_row=950)


@pytest.mark.parametrize("header", ["", "doc   name     note\n"])
def test_fixed_width_text_without_positions_is_refused_naming_them(load_text, header):
    with pytest.raises(MessageError, match='"position"'):
        load_text(header + "1     Tea      1,50\n2     Coffee   2,50\n", FIELDS, header=bool(header))


@pytest.mark.parametrize(
    "settings",
    [
        {"quote": "''"},
        {"quote": ";"},
        {"escape": "x"},
        {"delimiter": '"'},
        {"header": False, "header_row": 2},
    ],
)
def test_settings_that_cannot_work_are_refused_at_activation(settings):
    (problem,) = check_source(flow_with("items.csv", FIELDS, **settings), "items")
    assert problem.path[-1] == list(settings)[-1]
