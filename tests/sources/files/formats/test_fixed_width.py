import random
from decimal import Decimal

import pytest

from etlcore.messages import MessageError
from etlcore.sources.checks import check_source
from etlcore.sources.files.formats.fixed.positions import proposed_boundaries, spans_between
from tests.sources.files.loading import flow_with


def placed(**fields):
    return {name: {"type": kind, "position": position} for name, (kind, position) in fields.items()}


FIELDS = placed(
    doc=("text", "1-6"), name=("text", "7-20"), amount=("dec(9,2)", "21-31"), unit=("text", "32-35")
)
ROWS = [
    ("0001", "Müller & Söhne", Decimal("1234.50"), "EUR"),
    ("0002", "Li", Decimal("-7.25"), "USD"),
    ("0003", "Oy Åbo", Decimal("80.00"), ""),
]


def lines(doc=6, name=14, amount=10, header=False):
    cells = [(a, b, f"{abs(c)}{'-' if c < 0 else ' '}", d) for a, b, c, d in ROWS]
    cells = [("Doc", "Name", "Amount ", "Unit")] * header + cells
    return "".join(f"{a:{doc}}{b:{name}}{c:>{amount + 1}}{d}".rstrip() + "\n" for a, b, c, d in cells)


HEADER, BODY = lines(header=True).split("\n", 1)
PAGE = f"Open items      Page {{}}\n\n{HEADER}\n{'-' * 35}\n"
FORMS = {
    "plain": f"{HEADER}\n{BODY}",
    "cp1252": f"{HEADER}\n{BODY}".replace("\n", "\r\n").encode("cp1252"),
    "UTF-16, no last line end": f"{HEADER}\n{BODY}".rstrip().encode("utf-16"),
    "pages": PAGE.format(9) + BODY.replace("0003", f"\f{PAGE.format(10)}0003") + "=" * 35,
    "other headings": f"Open items\n\nBeleg Kunde             Betrag Whg\n{BODY}",
    "a further column": "".join(f"{line:36}note\n" for line in [HEADER, *BODY.splitlines()]),
}


@pytest.mark.parametrize("block", [9, 4096])
@pytest.mark.parametrize("form", FORMS)
def test_each_field_takes_its_characters(load_text, form, block):
    loaded = load_text(FORMS[form], FIELDS, block=block)
    assert (loaded.rows, loaded.rejected, loaded.said("W")) == (ROWS, {}, "")


def test_columns_may_touch_and_be_read_in_part(load_text):
    fields = placed(plant=("text", "5-8"), quantity=("int", "9-13"), unit=("text", "17-"))
    loaded = load_text("000110000012077 ST\n000220000450012 KG\n", fields, header=False)
    assert (loaded.rows, loaded.said("W")) == ([("1000", 120, "ST"), ("2000", 4500, "KG")], "")


def test_lines_without_blanks_that_go_on_after_the_last_field_are_held_until_a_field_takes_the_rest(
    load_text,
):
    content, fields = "00120EUR\n04500USD\n", placed(n=("int", "1-5"))
    (held,) = (each for each in load_text(content, fields, header=False).log.kept if each.kind.type == "W")
    (remedy,) = held.remedies
    loaded = load_text(content, fields | {remedy.path[-1]: remedy.value}, header=False)
    assert (loaded.rows, loaded.said("W")) == ([(120, "EUR"), (4500, "USD")], "")
    assert not load_text("00120 EUR\n04500 USD\n", fields, header=False).said("W")


def test_a_text_that_starts_before_its_heading_is_held(load_text):
    fields = placed(day=("text", "1-9"), name=("text", "10-30"))
    assert '"name" stands at 12-15' in load_text("day        name\n2024-01-06 Oy Åbo\n", fields).said("W")


def test_a_first_record_is_not_taken_for_the_header(load_text):
    with pytest.raises(MessageError, match='"header: false"') as raised:
        load_text(BODY, FIELDS)
    assert raised.value.message.remedies[0].value is False
    assert load_text(BODY, FIELDS, header=False).rows == ROWS


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("column", ["doc", "name", "amount"])
def test_wider_lines_are_never_green_and_wrong(load_text, column, header):
    for more in range(1, 16):
        content = lines(**{column: {"doc": 6, "name": 14, "amount": 10}[column] + more}, header=header)
        loaded = load_text(content, FIELDS, header=header)
        assert loaded.rows == ROWS or '"position"' in loaded.said("W"), content


@pytest.mark.parametrize(
    ("content", "position", "right"),
    [
        ("a  123456\nb      12\n", "6-9", "2-9"),
        ("a  123456\nb     126\n", "2-8", "2-9"),
        ("a     12-\nb     12\n", "2-8", "2-9"),
    ],
)
def test_a_number_that_its_position_cuts_is_held_with_the_position_that_holds_it(
    load_text, content, position, right
):
    loaded = load_text(content, placed(key=("text", "1"), n=("int", position)), header=False)
    (held,) = (message for message in loaded.log.kept if message.kind.type == "W")
    widening, declaring = held.remedies
    assert (held.line, widening.value) == (1, right)
    assert not load_text(content, placed(key=("text", "1"), n=("int", right)), header=False).said("W")
    beside = placed(key=("text", "1"), n=("int", position)) | {declaring.path[-1]: declaring.value}
    assert not load_text(content, beside, header=False).said("W")


def test_columns_that_were_padded_by_bytes_are_held(load_text):
    content = b"".join(name.encode().ljust(8) + b"00125000007\n" for name in ("Bonn", "Köln"))
    fields = placed(city=("text", "1-8"), a=("int", "9-15"), b=("int", "16-19"))
    assert "same number of bytes" in load_text(content, fields, header=False).said("W")


@pytest.mark.parametrize("end", ["", "\n"])
def test_a_line_that_ends_within_a_number_is_rejected(load_text, end):
    loaded = load_text(f"{BODY}0004  Rossi             123{end}", FIELDS, header=False)
    assert loaded.rows == ROWS
    assert "ends after character 27, within amount" in loaded.rejected[4]


@pytest.mark.parametrize("form", ["plain", "pages", "a further column"])
def test_the_proposed_columns_give_the_cells(form):
    content = FORMS[form].replace("Müller & Söhne", "Müller  ".ljust(14))
    spans = spans_between(proposed_boundaries(content.split("\n")))
    line = next(line for line in content.split("\n") if line.startswith("0002"))
    assert "".join(span.of(line).strip() + "|" for span in spans).startswith(
        ("0002|Li|7.25-|USD|", "0002|Li|7.25-USD|")
    )


def test_damaged_text_raises_nothing_but_messages(load_text):
    chance = random.Random(1)
    for _ in range(60):
        content = list(chance.choice([FORMS["plain"], FORMS["pages"]]))
        for _ in range(chance.randint(1, 8)):
            at = chance.randrange(len(content) + 1)
            content[at : at + chance.choice([0, 1, 30])] = chance.choice(["", *"\n\r\f\t\0 -9ä\ufeff", "---"])
        try:
            loaded = load_text(
                "".join(content), FIELDS, header=chance.random() < 0.7, block=chance.choice([7, 99])
            )
        except MessageError:
            continue
        assert loaded.lines == sorted(set(loaded.lines))


@pytest.mark.parametrize(
    ("position", "text"),
    [
        ("", "every field"),
        ("0-3", "from 1"),
        ("9-7", "before the last"),
        ("7:9", "as in 11-20"),
        ("6-9", "overlaps"),
    ],
)
def test_a_wrong_position_is_refused_at_activation(position, text):
    flow = flow_with("items.txt", placed(a=("text", "1-6"), b=("text", position)))
    (problem,) = check_source(flow, "items")
    assert text in problem.text


COSTS = placed(key=("text", "1-5"), text=("text", "6-15"), net=("dec(9,2)", "16-27"))


def costs(*rows):
    return "".join(f"{key:5}{text}{net:>{22 - len(text)}}\n" for key, text, net in rows)


@pytest.mark.parametrize(
    ("text", "net"), [("Rent hall -", "5.00"), ("Rent north-", "5.00"), ("Rent hall 12", "")]
)
def test_the_end_of_a_long_text_is_not_taken_for_a_sign_or_a_number(load_text, text, net):
    loaded = load_text(costs(("A1", "Oil", "7.00"), ("A2", text, net)), COSTS, header=False)
    assert f"text to 6-{5 + len(text)}, and that of net to {6 + len(text)}-27" in loaded.said("W")


def test_signs_may_have_a_place_of_their_own(load_text):
    content = costs(
        ("A1", "Oil", "-       7.00"), ("A2", "Rent north", "-       5.00"), ("A3", "Gas", "1.00")
    )
    loaded = load_text(content, COSTS, header=False)
    assert ([row[2] for row in loaded.rows], loaded.said("W")) == ([-7, -5, 1], "")


@pytest.mark.parametrize("text", ["Rent hall 12", "Rent of a hall"])
def test_a_long_text_before_a_number_is_rejected_with_the_positions_that_hold_it(load_text, text):
    loaded = load_text(costs(("A1", text, "5.00"), ("A2", "Oil", "7.00")), COSTS, header=False)
    assert f'"position" of text to 6-{5 + len(text)}' in loaded.rejected[1]


def test_a_wide_gap_before_a_number_is_proposed_for_the_text():
    assert proposed_boundaries(
        [f"{text:24}{net:>6}" for text, net in [("Oil", "7.00"), ("Gas", "120.00")]]
    ) == [20]


@pytest.mark.parametrize("label", ["Overall total", "Subtotal of all keys"])
def test_labels_and_notes_may_run_across_the_positions(load_text, label):
    body = costs(("A1", "Oil", "7.00"), ("A2", "Total SE", "5.50"), ("A3", "Gas", "1.25"))
    loaded = load_text(f"{body}{label:22}13.75\n\n** End of the list **\n", COSTS, header=False)
    assert ([row[0] for row in loaded.rows], loaded.rejected, loaded.said("W")) == (
        ["A1", "A2", "A3"],
        {},
        "",
    )


def test_a_record_whose_long_text_starts_like_a_label_keeps_its_key(load_text):
    loaded = load_text(
        costs(("4000", "Oil", "7.00"), ("4100", "Total Energies", "5.50")), COSTS, header=False
    )
    assert '"Total Energies" runs past the end of text' in loaded.rejected[2]


def test_a_record_whose_values_fill_their_positions_is_no_note(load_text):
    fields = placed(name=("text", "1-9"), net=("dec(9,2)", "10-16"), unit=("text", "17-19"))
    content = "Oil         7.00EUR\nGreen tea1234.50USD\nGas         1.25EUR\n"
    loaded = load_text(content, fields, header=False)
    assert (loaded.rows[1], loaded.rejected) == (("Green tea", Decimal("1234.50"), "USD"), {})


SIGNED = placed(key=("text", "1-2"), net=("dec(9,2)", "6-12"), unit=("text", "18-20"))


def signed(*middles):
    return "".join(f"A{row}{middle:15}EUR\n" for row, middle in enumerate(middles))


@pytest.mark.parametrize("credit", ["      5.00 -", " -    5.00", "      5.00 CR", "      5.00CR"])
def test_a_sign_between_the_fields_is_held_with_a_remedy_that_reads_it(load_text, credit):
    content = signed("     17.00", credit, "      1.25")
    (held,) = (each for each in load_text(content, SIGNED, header=False).log.kept if each.kind.type == "W")
    remedy, fields, settings = held.remedies[0], SIGNED, {}
    if "CR" in credit:
        assert [each.value for each in held.remedies] == ["CR", "DR"]
        settings = {remedy.path[-1]: remedy.value}
    else:
        fields = SIGNED | placed(net=("dec(9,2)", remedy.value))
    loaded = load_text(content, fields, header=False, **settings)
    assert ([row[1] for row in loaded.rows], loaded.said("W")) == ([17, -5, Decimal("1.25")], "")


@pytest.mark.parametrize("cells", [("-", "R12", "-"), ("CR", "US", "DE"), ("+", "", "+")])
def test_an_unread_column_beside_a_number_is_no_sign(load_text, cells):
    loaded = load_text(signed(*(f"      5.00 {cell}" for cell in cells)), SIGNED, header=False)
    assert (len(loaded.rows), loaded.said("W")) == (3, "")


@pytest.mark.parametrize(("negative", "values"), [("CR", [-1200, 5, 7]), ("DR", [1200, -5, 7])])
def test_the_source_says_which_mark_is_negative(load_cells, negative, values):
    loaded = load_cells("dec(9,2)", "1,200.00 CR", "5.00DR", "7.00", "-3.00 CR", negative=negative)
    assert (loaded.values, list(loaded.rejected)) == (values, [5])


JOURNAL = placed(doc=("text", "1-8"), day=("date", "10-19"), net=("dec(9,2)", "21-34"))
TITLE = "GL220   ACME CORP      PAGE    1\nRUN DATE 01/28/2026\n\n"
HEADINGS = "NUMBER   POSTED             AMOUNT\n"
RULED = f"{TITLE}{HEADINGS}-------- ---------- --------------\n"
END = "\n      *** END OF REPORT ***\n"


@pytest.mark.parametrize("start", [RULED, TITLE + HEADINGS])
def test_a_title_with_a_date_is_not_taken_for_the_header(load_text, start):
    page = start + "D1       01/13/2026          18.90\nD2       01/14/2026           7.00\n"
    loaded = load_text(f"{page}\f{page}{END}", JOURNAL)
    assert (len(loaded.rows), loaded.rejected, loaded.said("W")) == (4, {}, "")


@pytest.mark.parametrize(
    "content",
    [END, RULED, RULED + END, f"{RULED}NO TRANSACTIONS FOR THIS PERIOD\n{END}", f"{TITLE}No data selected\n"],
)
def test_a_report_may_show_that_it_has_no_records(load_text, content):
    loaded = load_text(content, JOURNAL)
    assert (loaded.rows, loaded.rejected, loaded.said("W")) == ([], {}, "")


@pytest.mark.parametrize("header", ["doc,net\n", ""])
def test_a_notice_may_stand_for_the_records_of_separated_text_but_an_error_may_not(load_text, header):
    fields = {"doc": "text", "net": "dec(9,2)"}
    loaded = load_text(f"{header}No transactions found for this period.\n", fields)
    assert (loaded.rows, loaded.rejected, loaded.said("W")) == ([], {}, "")
    assert load_text("doc,net\nNo connection to the database.\n", fields).rejected


@pytest.mark.parametrize("content", [TITLE, f"Export failed\n{END}"])
def test_a_report_that_does_not_say_so_is_not_taken_for_empty(load_text, content):
    with pytest.raises(MessageError, match="No line names"):
        load_text(content, JOURNAL)
