from datetime import date
from decimal import Decimal

import pytest

from etlcore.messages import MessageError

POINT = {"type": "dec(9,3)", "decimal": "."}
COMMA = {"type": "dec(9,3)", "decimal": ","}


def test_a_fields_own_notation_holds_for_it_alone(load_text):
    fields = {"a": "dec(9,3)", "b": POINT, "c": "date", "d": {"type": "date", "date_format": "MM/DD/YYYY"}}
    loaded = load_text("a;b;c;d\n1.000;1.000;02/03/2024;02/03/2024\n0,5;0.5;31/01/2024;01/31/2024\n", fields)
    assert loaded.rows == [
        (1000, 1, date(2024, 3, 2), date(2024, 2, 3)),
        (0.5, 0.5, *[date(2024, 1, 31)] * 2),
    ]


def test_a_fields_own_notation_says_nothing_about_the_files(load_text):
    with pytest.raises(MessageError, match="nothing in the file shows"):
        load_text("a;b\n1.000;119.50\n", {"a": "int", "b": POINT})


def test_typed_numbers_stay_as_they_are_under_any_mark(load_text):
    content = '{"a": 1.234, "b": 1.234, "c": 1.234}\n{"a": "0,5", "b": "1.234", "c": "1.234"}\n'
    exact = Decimal("1.234")
    assert load_text(content, {"a": "dec(9,3)", "b": POINT, "c": COMMA}).rows == [
        (exact,) * 3,
        (0.5, exact, 1234),
    ]


def test_a_field_that_differs_from_the_file_is_not_read_by_the_majority(load_text):
    content = "a;b\n" + "1,50;\n" * 9 + "1,50;2.25\n1,50;2.50\n1,50;2.125\n"
    with pytest.raises(MessageError, match=r'"2.125" in the field b .* its own "decimal"') as raised:
        load_text(content, {"a": "dec(9,3)", "b": "dec(9,3)"})
    (remedy,) = raised.value.message.remedies
    assert (remedy.path, remedy.value) == (("sources", "items", "fields", "b", "decimal"), ".")
