"""Counts, filters and operators' instructions go by a message's id and number, so each means one cause."""

import ast
from collections import defaultdict
from pathlib import Path

from etlcore import casting
from etlcore.formulas.language import failures
from etlcore.routines.faults import Cause
from etlcore.staging.cell_causes import Defect

ROOT = Path(casting.__file__).parents[1]


def constructions():
    """Where the product makes a MessageKind, with its id and its number, or None if that is computed."""
    for path in (
        path for package in ("etlcore", "etlapp", "monitor") for path in (ROOT / package).rglob("*.py")
    ):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(func=ast.Name(id="MessageKind"), args=[_, ast.Constant(message_id), number]):
                    yield (
                        f"{path.relative_to(ROOT)}:{node.lineno}",
                        message_id,
                        getattr(number, "value", None),
                    )


def numbers_in(module):
    return {name: value for name, value in vars(module).items() if name.isupper() and type(value) is int}


def test_no_two_causes_share_an_id_and_a_number():
    computed = {
        "FILE": {name: defect.kind.number for name, defect in Defect.__members__.items()},
        "ROUTINE": dict(Cause.__members__),
        "VALUE": {name: n for name, n in numbers_in(casting).items() if n <= casting.WRONG_KIND},
        "RULE": {name: n for name, n in numbers_in(failures).items() if name not in vars(casting)},
    }
    causes = defaultdict(list)
    for message_id, numbers in computed.items():
        for name, number in numbers.items():
            causes[message_id, number].append(name)
    for place, message_id, number in constructions():
        if isinstance(number, int):
            causes[message_id, number].append(place)
        else:
            assert message_id in computed, f"List the numbers that {place} computes."

    assert {("PACKAGE", 8), ("REQUEST", 1), ("VALUE", 1), ("RULE", 11)} <= causes.keys()
    assert {kind: places for kind, places in causes.items() if len(places) > 1} == {}
    assert min(computed["RULE"].values()) > casting.WRONG_KIND  # Or it would be sent as a VALUE.
