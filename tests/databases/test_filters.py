"""The database may pass more rows than the engine, and never fewer."""

import random

import pytest

from etlcore.databases.connections import Database
from etlcore.databases.engines import connected
from etlcore.databases.reading.catalog import dialect_of
from etlcore.databases.reading.relations import Relation
from etlcore.definitions.loads import Selection
from etlcore.fields import Field, FieldType, Structure
from etlcore.messages import MessageLog
from etlcore.sources.sql.pushdown import conditions
from etlcore.staging.typing import cast_staged
from etlcore.transform.filters import FieldFilter
from tests.databases.other import Reading

TEXTS = [
    "",
    " ",
    "a",
    "A",
    "a ",
    " a",
    "ä",
    "B",
    "b",
    "a%",
    "a_",
    "ab",
    "a*",
    "a\\",
    "[a]",
    "10",
    "9",
    "😀",
    "'",
]
PATTERNS = ["a*", "*", "+", "a+", "a%", "a_", "a#*", "*\\", "[a]", "A*", "* ", "##", "?"]
DAYS = ["2024-03-01", "2024-03-02", "0001-01-01", "9999-12-31"]
MOMENTS = ["2024-03-01 00:00:00", "2024-03-01 12:00:00", "2024-03-02 00:00:00"]
# A field's type, its column's type, the stored values, and the bounds.
CASES = {
    "text": ("char(5)", "VARCHAR(5)", TEXTS, TEXTS),
    "padded": ("char(5)", "CHAR(5)", TEXTS, TEXTS),
    "number as text": ("char(5)", "INTEGER", [9, 10, 100], ["9", "10", "", "010"]),
    "numc": ("numc(3)", "VARCHAR(5)", ["", "7", "007", " 07", "010", "0010", "100"], ["", "7", "10", "50"]),
    "time": ("time", "VARCHAR(8)", ["", "120000", "12:00", "09:30:00"], ["", "120000", "10:00"]),
    "int": ("int", "BIGINT", [-1, 0, 1, 2**53, 2**53 + 1], ["", "-1", "1", str(2**53 + 1)]),
    "rounded": ("dec(5,2)", "DECIMAL(6,3)", ["0", "1.004", "1.005", "1.01", "-1.005"], ["", "1", "1.01"]),
    "date": ("date", "DATE", DAYS, ["", *DAYS]),
    "date as text": ("date", "VARCHAR(10)", [*DAYS, "20240302", "00000000", "0000-00-00", ""], ["", *DAYS]),
    "timestamp": ("timestamp", "TIMESTAMP NULL", MOMENTS, ["", *MOMENTS, "2024-03-01T14:00:00+02:00"]),
    "bool": ("bool", "BOOLEAN", [True, False], ["", "X"]),
}


def _random_lines(chance, bounds, takes_patterns):
    options = ["EQ", "EQ", "NE", "GT", "GE", "LT", "LE", "BT", "NB", *(["CP", "NP"] * 2 * takes_patterns)]
    for option in chance.choices(options, k=chance.randint(1, 3)):
        low = chance.choice(PATTERNS if option in ("CP", "NP") else bounds)
        yield {"sign": chance.choice("IIE"), "option": option, "low": low, "high": chance.choice(bounds)}


def _passing(relation, structure, lines, conditions):
    passed = []
    for staged in relation.read(structure.fields, conditions):
        rows = cast_staged(staged, structure, MessageLog())
        passed += rows.filter(FieldFilter(structure["x"].type, lines).passes(rows["x"]))["id"].to_pylist()
    return sorted(passed)


@pytest.mark.parametrize("case", CASES)
def test_a_filter_gives_the_same_rows_in_the_database_as_in_the_engine(other, case):
    chance, (field_type, column_type, values, bounds) = random.Random(5), CASES[case]
    collation = other.pick(sqlite="COLLATE NOCASE", postgresql='COLLATE "und-x-icu"', other="")
    other(f"CREATE TABLE t (id INTEGER, x {column_type} {collation if case == 'text' else ''})")
    other.insert("t", *enumerate([*values, None]))
    structure = Structure("s", (Field("id", FieldType("int")), Field("x", FieldType.parse(field_type))))
    with connected(Database("erp", other.url)) as connection:
        relation = Relation(dialect_of(connection), "t")
        for _ in range(100 if case == "text" else 15):
            written = _random_lines(chance, bounds, field_type.startswith(("char", "numc")))
            lines = [Selection(**line) for line in written]
            pushed = conditions(relation, structure, {"x": lines}, "")
            assert _passing(relation, structure, lines, pushed) == _passing(relation, structure, lines, []), (
                lines
            )


@pytest.mark.parametrize(
    ("selections", "expected"),
    [
        ({"x": [{"sign": "E", "low": "20"}]}, [1, 3, 4, 5]),
        ({"x": [{"option": "CP", "low": "a%"}]}, [4]),
        ({"x": [{"low": "a%"}, {"low": "'; DROP TABLE t; --"}]}, [4]),
        (
            {"id": [{"option": "BT", "low": "2", "high": "4"}], "d": [{"option": "GT", "low": "2024-03-03"}]},
            [4],
        ),
    ],
)
def test_rows_outside_the_filter_never_leave_the_database(other, selections, expected):
    other("CREATE TABLE t (id INTEGER, x VARCHAR(5), d DATE)")
    other.insert("t", *((n, x, f"2024-03-0{n}") for n, x in enumerate(["10", "20", None, "a%", "A%"], 1)))
    assert Reading(other, {"id": "int", "x": "text", "d": "date"}, selections, table="t").firsts() == expected


def test_a_deletion_need_not_meet_the_filter_of_another_field(other):
    other("CREATE TABLE t (id INTEGER, x VARCHAR(5), mode CHAR(1))")
    other.insert("t", (1, "10", ""), (2, "20", ""), (3, None, "D"))
    fields = {"id": "int", "x": "text", "mode": "char(1)"}
    assert Reading(other, fields, {"x": [{"low": "10"}]}, table="t", record_mode="mode").firsts() == [1, 3]
