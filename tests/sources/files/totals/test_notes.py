import pytest

FIELDS = {"account": "text", "name": "text", "amount": "dec(15,2)"}
HEAD = "account,name,amount\n"
RECORDS = "4000,Rent,10.00\n4100,Power and water,20.00\n"


def offered(loaded):
    return [(each.path[-1], each.value) for message in loaded.log.kept for each in message.remedies]


@pytest.mark.parametrize("block", [16, 2**20])
@pytest.mark.parametrize(
    "footer",
    [
        "(2 rows)\n",
        "\n(2 row(s) affected)\n\nCompletion time: 2024-03-02T10:00:00\n",
        "2 rows selected.\n",
        "* Figures are provisional,,\n",
        "All amounts in euros,,\n",
        "\nCreated by:,Anna,\nQuelle: Hauptbuch,,\n",
        "*** END ***\n",
        "Printed by,JSMITH,\n",
    ],
)
def test_notes_are_passed_over_and_counted(load_text, footer, block):
    loaded = load_text(HEAD + RECORDS + footer, FIELDS, block=block)
    assert (loaded.lines, loaded.rejected, loaded.said("W")) == ([2, 3], {}, "")
    notes = list(filter(None, footer.splitlines()))
    assert f"Passed over as notes: {len(notes)} line" in loaded.said()


@pytest.mark.parametrize("last", ["4200,,\n", ",Acme Holding,\n", "CASH,,\n", ",*NSYNC Ltd,\n"])
def test_a_record_with_one_cell_is_no_note(load_text, last):
    loaded = load_text(HEAD + RECORDS + last, FIELDS)
    assert (loaded.lines, loaded.said("W")) == ([2, 3, 4], "")


@pytest.mark.parametrize("last", ["4200", "4200,Clea", "TRAILER,2"])
def test_a_short_last_row_is_rejected_and_names_the_setting(load_text, last):
    assert '"skip_footer: 1"' in load_text(HEAD + RECORDS + last, FIELDS).rejected[4]


def test_what_may_be_a_note_is_held(load_text):
    content = "name,amount\nRent,10\nPower,20\nThe figures have not been audited,\n"
    fields = {"name": "text", "amount": "int"}
    assert offered(load_text(content, fields)) == [("skip_footer", 1), ("totals", "none")]
    for setting, lines in (({"skip_footer": 1}, [2, 3]), ({"totals": "none"}, [2, 3, 4])):
        loaded = load_text(content, fields, **setting)
        assert (loaded.lines, loaded.said("W")) == (lines, "")


def test_a_row_of_units_is_passed_over(load_text):
    loaded = load_text(HEAD + ",,EUR\n" + RECORDS, FIELDS)
    assert (loaded.lines, loaded.rejected) == ([3, 4], {})
    assert "row of units" in loaded.said()


def test_a_second_header_is_rejected_and_names_the_setting(load_text):
    content = HEAD + "Konto,Name,Betrag\n" + RECORDS
    loaded = load_text(content, FIELDS)
    assert (list(loaded.rejected), offered(loaded)[0]) == ([2], ("skip_rows", 1))
    assert load_text(content, FIELDS, skip_rows=1).lines == [3, 4]


@pytest.mark.parametrize("block", [16, 2**20])
def test_skipped_lines_are_counted_whatever_they_hold(load_text, block):
    records = "".join(f"{4000 + number},Rent,1.00\n" for number in range(200))
    content = HEAD + "a\n\nb,c,d,e\n" + records + "END,200,200.00\n\nx\n\n\n"
    loaded = load_text(content, FIELDS, block=block, skip_rows=3, skip_footer=3)
    assert (loaded.lines, loaded.rejected, loaded.said("W")) == (list(range(5, 205)), {}, "")
    assert "Skipped, as the source says: 4 lines" in loaded.said()


@pytest.mark.parametrize("key", ["skip_rows", "skip_footer"])
def test_a_file_that_lacks_the_lines_to_skip_is_held(load_text, key):
    assert offered(load_text(HEAD + RECORDS, FIELDS, **{key: 1})) == [(key, 0), ("skip_records", True)]
    assert not load_text(HEAD + RECORDS, FIELDS, **{key: 1}, skip_records=True).log.has("W")


def test_a_skipped_name_and_figure_is_held_unless_it_is_the_sum(load_text):
    content, fields = "name,amount\nA,1.00\nB,5.50\n", {"name": "text", "amount": "dec(9,2)"}
    assert load_text(content + "C,9.00\n", fields, skip_footer=1).log.has("W")
    assert not load_text(content + "Kokku,6.50\n", fields, skip_footer=1).log.has("W")


def test_a_footer_that_has_become_shorter_is_held(load_text):
    assert load_text(HEAD + RECORDS + "4200,Plant,9000\nTotal,,9030\n", FIELDS, skip_footer=2).log.has("W")
