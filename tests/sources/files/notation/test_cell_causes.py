import pytest

from etlcore.messages import MessageError


@pytest.mark.parametrize("field_type", ["int", "dec(9,2)", "float", "date", "timestamp", "bool", "time"])
def test_a_databases_nulls_and_the_sources_own_spellings_are_empty(load_cells, field_type):
    loaded = load_cells(field_type, "", "NULL", "null", r"\N", "N/A", "--", empty_values=["n/a", "--"])
    assert loaded.values == loaded.values[:1] * 6


def test_text_keeps_what_stands_for_no_number(load_cells):
    assert load_cells("text", "NULL", r"\N", "n/a", empty_values=["n/a"]).values == ["NULL", r"\N", "n/a"]


def test_an_empty_spelling_neither_decides_the_notation_nor_hides_it(load_cells):
    assert load_cells("dec(9,3)", "1.000", "-9.9", "-9.9", "0,5", empty_values="-9.9").values[:2] == [
        1000,
        None,
    ]
    assert load_cells("dec(9,3)", "1.000", "0,00", empty_values="0,00").values == [1000, None]
    assert load_cells("int", "5", "9.999", empty_values="9.999").values == [5, None]
    with pytest.raises(MessageError, match="decimal"):
        load_cells("dec(9,3)", "1.000", "-9.9", empty_values="-9.9")


@pytest.mark.parametrize("field_type", ["int", "date", "bool", "time"])
@pytest.mark.parametrize("cell", ["n/a", "--", "k.A.", "#N/A"])
def test_a_placeholder_is_offered_as_an_empty_value(load_cells, field_type, cell):
    message = load_cells(field_type, cell, empty_values=["?"]).log.rejections[1]
    assert '"empty_values"' in message.text
    assert [(each.path[-1], each.value) for each in message.remedies] == [("empty_values", ["?", cell])]


@pytest.mark.parametrize(
    ("field_type", "cell", "cause"),
    [
        *(("float", cell, "a unit or a currency code") for cell in ("12,50 EUR", "USD 12", "5kg", "3 m²")),
        *(("float", cell, "debit or credit") for cell in ("1.200,00 CR", "5,00Dr", "12,50 H")),
        ("float", "-12,5 %", "percentage"),
        ("float", "1,2 Mio.", "abbreviated"),
        ("float", "<0,5", "a limit"),
        ("float", "#####", "too narrow"),
        ("float", "#DIV/0!", "spreadsheet's error"),
        ("float", "=B2*2", "formula"),
        ("float", "12.5", 'the field\'s own "decimal"'),
        ("float", "01. Feb", "looks like a date"),
        ("float", "12 34", "groups of three"),
        ("date", "########", "too narrow"),
        ("date", "02.03.2024 10:00", "time of day"),
        ("date", "03.2024", "no day"),
        ("date", "30.02.2024", "no such day"),
        ("date", "12.31.2024", "another order"),
        ("timestamp", "02.03.2024 10:00 CET", "time zone"),
        ("time", "37:30:00", "duration"),
        ("time", "0,375", "fraction of a day"),
        ("time", "02.03.2024 10:00", "a date too"),
    ],
)
def test_a_rejected_cell_is_told_its_true_cause(load_cells, field_type, cell, cause):
    (text,) = load_cells(field_type, cell, decimal=",").rejected.values()
    assert cause in text
    assert ('"decimal"' in text) == (cell == "12.5")


@pytest.mark.parametrize("cell", ["-999", "5.-"])
def test_a_total_is_checked_against_the_values_that_are_loaded(load_text, cell):
    total = 65 if cell == "5.-" else 60
    content = f"name;amount\na;10.00\nb;20.00\nc;30.00\nd;{cell}\nTotal;{total}.00\n"
    loaded = load_text(content, {"name": "text", "amount": "dec(9,2)"}, empty_values="-999")
    assert (sum(amount or 0 for _, amount in loaded.rows), loaded.said("W"), loaded.said("E")) == (
        total,
        "",
        "",
    )


def test_a_credit_mark_offers_both_signs_and_each_then_loads(load_cells):
    offers = load_cells("dec(9,2)", "21.50 CR").log.rejections[1].remedies
    read = [load_cells("dec(9,2)", "21.50 CR", **{each.path[-1]: each.value}).rows for each in offers]
    assert [str(rows[0][-1]) for rows in read] == ["-21.50", "21.50"]
