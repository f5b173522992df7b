"""The built-in stores. They have SAP's column names, without the client, so that extracts load directly."""

from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from etlcore.definitions.flow import Flow

if TYPE_CHECKING:
    import pyarrow as pa

_Fields = dict[str, tuple[str, str]]


def _store(key: _Fields, others: _Fields) -> dict[str, Any]:
    fields = {
        name: {"type": type_name, "label": label}
        | ({} if "char" in type_name or "numc" in type_name else {"key_figure": False})
        for name, (type_name, label) in (key | others).items()
    }
    return {"type": "standard", "key": list(key), "fields": fields}


_RATE_KEY = {
    "KURST": ("char(4)", "Rate type"),
    "FCURR": ("char(5)", "From currency"),
    "TCURR": ("char(5)", "To currency"),
    "GDATU": ("numc(8)", "Valid from, inverted"),
}
_UNIT = {"MSEHI": ("char(3)", "Unit")}
_LANGUAGE = {"SPRAS": ("char(1)", "Language key")}
_VARIANT = {"PERIV": ("char(2)", "Fiscal year variant")}

REFERENCE_FLOW = Flow.model_validate(
    {
        "stores": {
            # Decimals of currencies.
            "TCURX": _store({"CURRKEY": ("char(5)", "Currency")}, {"CURRDEC": ("int", "Decimals")}),
            # Exchange rates.
            "TCURR": _store(
                _RATE_KEY,
                {
                    "UKURS": ("dec(21,9)", "Rate; a negative one divides"),
                    "FFACT": ("int", "From factor, where TCURF has none"),
                    "TFACT": ("int", "To factor, where TCURF has none"),
                },
            ),
            # Factors of exchange rates.
            "TCURF": _store(
                _RATE_KEY,
                {
                    "FFACT": ("int", "From factor"),
                    "TFACT": ("int", "To factor"),
                    "ABWCT": ("char(4)", "Rate type to use instead"),
                    "ABWGA": ("date", "From when to use it"),
                },
            ),
            # Units of measure.
            "T006": _store(
                _UNIT,
                {
                    "DIMID": ("char(6)", "Dimension"),
                    "ZAEHL": ("int", "Numerator"),
                    "NENNR": ("int", "Denominator"),
                    "EXP10": ("int", "Power of ten"),
                    "ADDKO": ("dec(21,12)", "Additive constant"),
                },
            ),
            # Names of units.
            "T006A": _store(
                _LANGUAGE | _UNIT,
                {
                    "MSEH3": ("char(3)", "Commercial name"),
                    "MSEH6": ("char(6)", "Technical name"),
                    "MSEHT": ("char(10)", "Short text"),
                    "MSEHL": ("char(30)", "Long text"),
                },
            ),
            # Languages.
            "T002": _store(_LANGUAGE, {"LAISO": ("char(2)", "ISO code")}),
            # Fiscal year variants.
            "T009": _store(
                _VARIANT,
                {
                    "XKALE": ("char(1)", "Periods are calendar months"),
                    "XJABH": ("char(1)", "Periods depend on the year"),
                    "ANZBP": ("numc(3)", "Periods"),
                    "ANZSP": ("numc(2)", "Special periods"),
                },
            ),
            # Periods of fiscal year variants.
            "T009B": _store(
                _VARIANT
                | {
                    "BDATJ": ("numc(4)", "Calendar year, or 0000 for all"),
                    "BUMON": ("numc(2)", "Month in which the period ends"),
                    "BUTAG": ("numc(2)", "Day on which it ends"),
                },
                {"POPER": ("numc(3)", "Period"), "RELJR": ("char(2)", "Year shift: -1, 0 or +1")},
            ),
        }
    }
)


@cache
def shipped_rows(name: str) -> "pa.Table":
    # Commands that must start fast read the definitions above.
    from pyarrow import csv

    from etlcore.columns import arrow_schema

    options = csv.ConvertOptions(column_types=arrow_schema(REFERENCE_FLOW.structure(name)))
    with files(__package__).joinpath("shipped", f"{name}.csv").open("rb") as file:
        return csv.read_csv(file, csv.ReadOptions(use_threads=False), convert_options=options)
