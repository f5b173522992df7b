import pytest

from etlcore.formulas.compiler import FormulaError
from etlcore.formulas.language.syntax import MAX_CHARACTERS, MAX_DEPTH, written_name, written_text
from tests.formulas.bench import DIVISION_BY_ZERO, PLAIN, TOO_LONG, evaluate, results

SOURCE = {
    "AMOUNT": ("dec(15,2)", ["10.05"]),
    "NAME": ("char(10)", ["Ada"]),
    "TYPE": ("numc(3)", ["010"]),
    "DAY": ("date", ["2024-03-02"]),
    "NO_DAY": ("date", [None]),
    "CLOCK": ("time", ["134500"]),
    "MOMENT": ("timestamp", ["2024-03-02 13:45:00"]),
    "FLAG": ("bool", [None]),
    "ORDER": ("int", [7]),
    "/BIC/ZNAME": ("text", ["it's"]),
}


@pytest.mark.parametrize(
    "test",
    [
        "name = 'Ada' and not Name = 'ADA'",
        "\"/bic/zname\" = 'it''s'",
        "ORDER = 7 OR 1 = 2 AND 1 = 2",
        "NOT (NOT ORDER > 6)",
        "TYPE = 10 AND TYPE = '010' AND TYPE = '10' AND TYPE < 100 AND TYPE + 1 = 11",
        "DATE_YEAR(DAY) = 2024 AND DATE_MONTH2(DAY) < TYPE",
        "DAY = '2024-03-02' AND DAY > '20240301' AND DAY = TODAY()",
        "NO_DAY = '' AND NO_DAY = '00000000' AND NO_DAY < '0001-01-01' AND NO_DAY <> DAY",
        "CLOCK = '13:45:00' AND MOMENT > DAY AND MOMENT < '2024-03-02 14:00:00'",
        "FLAG = FALSE AND NOT FLAG AND (1 < 2) = TRUE",
        "NAME & 1 + 2 & DAY = 'Ada320240302'",
        "IS_INITIAL(NO_DAY) AND IS_INITIAL(FLAG) AND IS_INITIAL(0.00) AND IS_INITIAL(DATE_YEAR(NO_DAY))",
        "NOT (IS_INITIAL(DAY) OR IS_INITIAL(TYPE) OR IS_INITIAL('0'))",
        "NOT (IS_INITIAL(CLOCK) OR IS_INITIAL(AMOUNT))",
        "IF(FLAG, DAY, '9999-12-31') > DAY",
    ],
)
def test_this_holds(test):
    assert results(f"IF({test}, 'holds', 'fails')", **SOURCE) == ["holds"]


@pytest.mark.parametrize(
    ("formula", "target", "position", "words"),
    [
        ("", "text", 1, "is empty"),
        ("AMOUNT +", "text", 9, "ends where a value"),
        ("ABS(AMOUNT", "text", 11, "closing bracket"),
        ("AMOUNT)", "text", 7, "No bracket is open"),
        ("NAME NAME", "text", 6, "operator or a comma"),
        ("NAME & 'x", "text", 8, "no closing quote"),
        ("NAME != 'x'", "text", 6, "<>"),
        ("NAME & ‘x’", "text", 8, "straight quotes"),
        ("1 < 2 < 3", "text", 7, "with AND"),
        ("1 + AMUONT", "text", 5, 'Did you mean "AMOUNT"?'),
        ('NAME & "x"', "text", 8, "single quotes"),
        ("1 + ROUNT(1)", "text", 5, 'Did you mean "ROUND"?'),
        ("LOOKUP(TCURZ.CURRDEC, NAME)", "text", 8, 'no store "TCURZ". Did you mean'),
        ("LOOKUP(TCURX.CURDEC, NAME)", "text", 8, 'Did you mean "CURRDEC"?'),
        ("LOOKUP(TCURX, NAME)", "text", 8, "a store and its field"),
        ("LOOKUP(T006A.MSEH3, NAME)", "text", 8, "key of T006A is SPRAS, MSEHI"),
        ("LOOKUP(TCURX.CURRDEC, AMOUNT)", "text", 23, "needs text"),
        ("LOOKUP_AT(TCURX.CURRDEC, DAY, NAME)", "text", 11, "not time-dependent"),
        ("NAME.REGION", "text", 1, "InfoObject with master data"),
        ("MEANING(NAME)", "text", 9, "no meaning of its own"),
        ("MEANING(NAME, colours)", "text", 15, 'no meaning "colours"'),
        ("CURRENCY_SHIFT(AMOUNT)", "text", 16, "no currency field"),
        ("LEFT(NAME)", "text", 1, "LEFT(length, text) takes 2 arguments, not 1"),
        ("ABS(1, 2)", "text", 1, "takes 1 argument, not 2"),
        ("LEFT(NAME, 4)", "text", 6, "needs a number, but NAME is char(10)"),
        ("LEFT(AMOUNT, NAME)", "text", 6, "needs a whole number"),
        ("LEFT(-1, NAME)", "text", 6, "cannot be negative"),
        ("TOUPPER(AMOUNT)", "text", 9, "needs text"),
        ("NAME + 1", "text", 1, "& joins texts"),
        ("NAME = 1", "text", 8, "cannot be compared"),
        ("AMOUNT = '1'", "text", 10, "cannot be compared"),
        ("DAY + 1", "text", 1, "ADD_TO_DATE"),
        ("DAY > 20240101", "text", 7, "'2024-12-31'"),
        ("DAY = '2024-02-30'", "text", 7, "no such day"),
        ("DATE_YEAR(NAME)", "text", 11, "DATECONV"),
        ("IF(AMOUNT, 1, 2)", "text", 4, "needs a test"),
        ("IF(FLAG, 1, 'x')", "text", 13, "two results of IF"),
        ("DATE_FORMAT(DAY, 'TT.MM.JJJJ')", "text", 18, '"TT" means nothing'),
        ("DATE_FORMAT(DAY, NAME)", "text", 18, "fixed text"),
        ("DATECONV(NAME, 'MM/YYYY')", "text", 16, "the year, the month and the day"),
        ("TOUPPER(ALPHA_IN(NAME))", "char(10)", 9, "ALPHA_IN(x, 10)"),
        ("ALPHA_IN(NAME)", "text", 1, "no length"),
        ("DAY", "dec(15,2)", 1, "result is dec(15,2), but DAY is date"),
        ("AMOUNT", "date", 1, "result is date"),
        ("MOMENT", "date", 1, "DATECONV"),
        ("'abcd'", "char(3)", 1, "too many for char(3)"),
        ("1000", "dec(3,1)", 1, "too large"),
    ],
)
def test_a_wrong_formula_is_refused_with_its_position(formula, target, position, words):
    with pytest.raises(FormulaError) as refusal:
        PLAIN.compile(formula, target, **SOURCE)
    assert words in refusal.value.text
    assert (refusal.value.line, refusal.value.column) == (1, position)


def test_a_fault_on_a_later_line_names_that_line():
    with pytest.raises(FormulaError) as refusal:
        PLAIN.compile("IF(1 = 1,\r\n   NAMES,\n   '')", **SOURCE)
    assert (refusal.value.line, refusal.value.column) == (2, 4)


@pytest.mark.parametrize(("before", "after"), [("(", ")"), ("ABS(", ")"), ("- -", ""), ("IF(FLAG, 0, ", ")")])
def test_a_formula_runs_up_to_the_limit_of_nesting_and_is_refused_past_it(before, after):
    levels = MAX_DEPTH // max(before.count("-"), 1)
    assert results(before * levels + "ORDER" + after * levels, "int", **SOURCE) == ["7"]
    for deeper in (levels + 1, 1500):
        with pytest.raises(FormulaError, match="may nest 100 levels"):
            PLAIN.compile(before * deeper + "ORDER" + after * deeper, **SOURCE)


def test_a_long_chain_is_not_nested_but_its_length_is_limited():
    assert results("+".join("1" * 2000), "int") == ["2000"]
    with pytest.raises(FormulaError, match="20,000 characters"):
        PLAIN.compile("+".join("1" * MAX_CHARACTERS))


@pytest.mark.parametrize("name", ["A", "and", "0CALDAY", 'say "x"', "Größe"])
def test_written_names_and_texts_read_back(name):
    assert results(f"{written_name(name)} & {written_text(name + chr(39))}", **{name: ("text", ["-"])}) == [
        f"-{name}'"
    ]


def test_what_a_record_does_not_reach_cannot_reject_it():
    divisors = ("int", [0, 4, None])
    assert results("IF(Q = 0, -1, 8 / Q)", "int", Q=divisors) == ["-1", "2", "-1"]
    assert results("Q <> 0 AND 8 / Q = 2", Q=divisors) == ["false", "true", "false"]
    assert results("Q = 0 OR 8 / Q = 3", Q=divisors) == ["true", "false", "true"]
    assert results("8 / Q = 2 OR Q = 0", Q=divisors) == [DIVISION_BY_ZERO, "true", DIVISION_BY_ZERO]


def test_a_result_that_is_too_long_rejects_its_record():
    assert results("T & T", "char(4)", T=("text", ["ab", "abc"])) == ["abab", TOO_LONG]


def test_each_record_is_skipped_rejected_or_aborts_by_the_first_thing_that_it_meets():
    formula = """
        IF(6 / N = 6, SKIP_RECORD(),
        IF(N = 2, SKIP_RECORD_AS_ERROR('Not ' & N),
        IF(N = 3, N, ABORT_PACKAGE('Stop at ' & N)))) + 1 / (N - 1)"""
    evaluated = evaluate(formula, "dec(5,1)", N=("int", [0, 1, 2, 3, 4, 5]))
    assert evaluated.skipped.to_pylist() == [False, True, False, False, False, False]
    assert list(evaluated.errors) == [0, 2]
    assert evaluated.errors[2].text == "Not 2"
    assert evaluated.abort == (4, "Stop at 4")
    assert evaluated.values.to_pylist() == [None, None, None, 3.5, None, None]


@pytest.mark.parametrize("target", ["int", "dec(5,2)", "date", "char(1)", "numc(2)", "bool"])
@pytest.mark.parametrize("formula", ["SKIP_RECORD()", "IF(1 = 1, SKIP_RECORD(), ABORT_PACKAGE())"])
def test_a_skip_may_stand_for_a_value_of_any_type(formula, target):
    assert evaluate(formula, target).skipped.to_pylist() == [True]


def test_the_delete_flag_is_set_for_deletions_alone():
    assert results("DELETE_FLAG()", "char(1)", modes=["", "D", "R", "X"]) == ["", "D", "D", ""]
    assert PLAIN.compile("IF(DELETE_FLAG() = 'D', 'X', '')").uses_delete_flag


def test_a_package_with_no_rows_gives_no_values():
    assert results("IF(A > 0, A / 2, 0)", "int", A=("int", [])) == []


@pytest.mark.parametrize(
    ("formula", "rule_type", "natural_type", "fields"),
    [
        ("amount", "Direct", "dec(15,2)", {"AMOUNT"}),
        ("-5", "Constant", "int", set()),
        ("AMOUNT * 1.19", "Formula", "dec(18,4)", {"AMOUNT"}),
        ("NAME & '-' & TYPE", "Formula", "char(14)", {"NAME", "TYPE"}),
        ("CURRENCY_SHIFT(AMOUNT, NAME)", "Currency", "dec(20,5)", {"AMOUNT", "NAME"}),
        ("PERI7_OUT(NAME)", "Conversion", "char(8)", {"NAME"}),
        ("DATE_FORMAT(DAY, 'D MMMM YYYY')", "Date format", "char(17)", {"DAY"}),
        ("LOOKUP(TCURX.CURRDEC, NAME)", "Lookup", "int", {"NAME"}),
    ],
)
def test_a_formula_tells_its_rule_type_its_result_and_its_fields(formula, rule_type, natural_type, fields):
    compiled = PLAIN.compile(formula, **SOURCE)
    assert (compiled.rule_type, str(compiled.natural_type), compiled.fields) == (
        rule_type,
        natural_type,
        fields,
    )
