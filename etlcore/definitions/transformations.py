from typing import Literal, Self

from pydantic import model_validator

from etlcore.definitions.base import Names, Spec

Aggregation = Literal["overwrite", "sum", "min", "max"]


class Routine(Spec):
    shorthand = "python"

    python: str | None = None
    sql: str | None = None

    @model_validator(mode="after")
    def _has_one_language(self) -> Self:
        if (self.python is None) == (self.sql is None):
            raise ValueError("A routine is either Python text or {sql: TEXT}.")
        return self


class Rule(Spec):
    shorthand = "formula"

    formula: str | None = None
    constant: str | None = None
    initial: bool = False
    routine: str | None = None
    aggregation: Aggregation | None = None  # None is the target's default.
    on_miss: Literal["empty", "warn", "reject"] = "empty"

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        given = [value for value in (self.formula, self.constant, self.routine) if value is not None]
        if len(given) + self.initial != 1:
            raise ValueError('A rule has exactly one of "formula", "constant", "initial" and "routine".')
        return self


class Transformation(Spec):
    source: str
    target: str
    global_part: str = ""
    start_routine: Routine | None = None
    rules: dict[str, Rule] = {}
    # Each group makes one target record from each source record, by its own rules laid over `rules`.
    rule_groups: dict[str, dict[str, Rule]] = {}
    end_routine_fields: Names = ()
    end_routine: Routine | None = None
    expert_routine: Routine | None = None
    expert_aggregation: dict[str, Aggregation] = {}  # An expert routine has no rules to say this.


class Library(Spec):
    shorthand = "code"

    code: str
