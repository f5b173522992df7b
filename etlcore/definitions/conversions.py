from typing import Literal

from etlcore.definitions.base import Spec


class Meaning(Spec):
    type: Literal["domain", "mapping", "sid", "routine"]
    values: dict[str, str | dict[str, str]] = {}  # A domain's text may be given by language.
    language: str = "EN"
    store: str = ""  # For a SID: the master data store, its SID field, and the field that it stands for.
    sid_field: str = ""
    value_field: str = ""
    routine: str = ""  # def meaning(value, ctx)


class ConversionStep(Spec):
    shorthand = "formula"

    formula: str | None = None  # Over the text VALUE.
    routine: str | None = None  # def convert(value, ctx)


class Conversion(Spec):
    """A user's own conversion routine, called as NAME_IN and NAME_OUT."""

    label: str = ""
    input: ConversionStep
    output: ConversionStep
