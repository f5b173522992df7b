"""In each statement here, "=" marks a row that is worked out. The file does not have the mark."""

from decimal import Decimal

import pytest

from etlcore.messages import MessageError
from tests.sources.files.totals.test_totals import BY_NAME, amounts, green, offered, taken

SHORT = "Revenue,1000.50;Goods,400.25;=Gross profit,600.25;Wages,200;Rent,100.10;=Net profit,300.15"
LONG = (
    "Sales,900.50;Fees,100;=Total revenue,1000.50;Goods,400.25;=Total cost of sales,400.25;"
    "=Gross profit,600.25;Wages,200;Rent,200;=Total expenses,400;=EBIT,200.25;Interest received,5;"
    "Interest paid,12.10;=Before tax,193.15;Tax,50;=For the year,143.15"
)
ESTONIAN = "Müük,1000.50;Kaup,400.25;=Brutokasum,600.25;Palk,200;Üür,100.10;=Puhaskasum,300.15"


@pytest.fixture
def read(load_text):
    def read(statement, **settings):
        return load_text("name,amount\n" + statement.replace("=", "").replace(";", "\n"), BY_NAME, **settings)

    return read


def postings(statement):
    return [Decimal(row.split(",")[1]) for row in statement.split(";") if "=" not in row]


@pytest.mark.parametrize(
    "statement",
    [
        SHORT,
        LONG,
        ESTONIAN,
        SHORT.replace("Revenue", "Total revenue"),
        "Revenue,1000;Goods,400;=Gross profit,600;Wages,300;Rent,300;=Net profit,0",
        "Revenue,1000;Goods,0;=Gross profit,1000;Wages,900;Rent,300;=Net profit,-200",
        "North,90.50;Goods,40.25;=Profit,50.25;South,20;Goods,10.10;=Profit,9.90",
        "Sales,90.50;a,11;b,12;c,13;d,14;e,15;Interest,2.25;Tax,3;=Net profit,24.75",
        "Sales,90.50;Fees,10;=Total revenue,100.50;Rent,-7;Pay,-20.25;=Total costs,-27.25;=Profit,73.25",
    ],
)
def test_a_statement_is_held_whole_and_the_first_remedy_leaves_out_its_results(read, statement):
    held = read(statement)
    assert amounts(held) == postings(statement.replace("=", ""))
    assert green(read(statement, **taken(offered(held)[0]))) == postings(statement)


def test_a_last_result_that_is_labelled_as_a_total_is_red_with_that_remedy(read):
    statement = LONG.replace("For the year", "Result")
    with pytest.raises(MessageError) as red:
        read(statement)
    assert green(read(statement, **taken(red.value.message.remedies[0]))) == postings(statement)


def test_a_first_row_may_be_the_total_or_the_last_one_the_result(read):
    statement = "A,1000.50;B,400.25;C,200;D,100.10;E,300.15"
    as_total, as_result, _ = map(taken, offered(read(statement)))
    assert green(read(statement, **as_total)) == postings(statement)[1:]
    assert green(read(statement, **as_result)) == postings(statement)[:-1]


@pytest.mark.parametrize(
    ("statement", "remedies"),
    [
        (SHORT.replace("300.15", "300.16"), [0.05]),
        (SHORT.replace("Rent,100.10;", ""), []),
        (ESTONIAN + ";Marginaal,30", [1]),
        ("a,1200;b,1200;x,600;y,1800", [["b"]]),  # y is a + b - x, or b is a's subtotal and y is b + x.
    ],
)
def test_nothing_is_left_out_of_a_statement_that_does_not_work_out_in_one_way(read, statement, remedies):
    held = read(statement, totals="differences")
    assert amounts(held) == postings(statement.replace("=", ""))
    assert [each.value for each in offered(held)] == [*remedies, "none"]


def test_a_tolerance_or_a_label_settles_such_a_statement(read):
    rounded = SHORT.replace("300.15", "300.16")
    assert green(read(rounded, totals="differences", total_tolerance=0.05)) == postings(rounded)
    assert green(read("a,1200;b,1200;x,600;y,1800", totals="differences", total_labels=["b"])) == [1200, 600]


@pytest.mark.parametrize(
    "rows", ["a,30.15;b,10.15;c,20", "a,900;b,400;c,500;d,200;e,100;f,200", "Fees,70;Rent,12;Profit share,9"]
)
def test_a_difference_by_chance_stays_green(read, rows):
    assert green(read(rows)) == postings(rows)
