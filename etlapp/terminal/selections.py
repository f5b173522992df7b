"""Selections as a command line gives them."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable

from etlcore.definitions.loads import Selection

_SELECTION = re.compile(r"(.+?)(!=|<=|>=|=|<|>)(.*)", re.DOTALL)
_OPTIONS = {"=": "EQ", "!=": "EQ", "<": "LT", "<=": "LE", ">": "GT", ">=": "GE"}


def add_argument(parser: ArgumentParser, flag: str, required: bool = False) -> None:
    parser.add_argument(
        flag,
        type=_selection,
        action="append",
        default=[],
        required=required,
        metavar="FIELD=VALUE",
        help="Also LOW..HIGH, a pattern with *, and != < <= > >= in place of =. May be repeated.",
    )


def by_field(given: Iterable[tuple[str, Selection]]) -> dict[str, tuple[Selection, ...]]:
    found: dict[str, tuple[Selection, ...]] = {}
    for name, line in given:
        spelled = next((known for known in found if known.casefold() == name.casefold()), name)
        found[spelled] = (*found.get(spelled, ()), line)
    return found


def _selection(text: str) -> tuple[str, Selection]:
    if not (found := _SELECTION.fullmatch(text)):
        raise ArgumentTypeError("Write it as FIELD=VALUE, FIELD=LOW..HIGH or FIELD>=VALUE.")
    name, operator, value = found.groups()
    line = {"sign": "E" if operator == "!=" else "I", "option": _OPTIONS[operator], "low": value}
    if line["option"] == "EQ" and ".." in value:
        line |= dict(zip(("low", "high"), value.split("..", 1), strict=True), option="BT")
    elif line["option"] == "EQ" and "*" in value:
        line["option"] = "CP"
    return name.strip(), Selection.model_validate(line)
