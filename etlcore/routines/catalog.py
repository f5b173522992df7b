"""What the editor and the manual say about routines: a template for each kind, and all that code can use."""

from typing import NamedTuple


class Entry(NamedTuple):
    signature: str
    help: str

    @property
    def name(self) -> str:
        return self.signature.partition("(")[0]


# By the name of the function that the code defines. Each routine's template changes nothing.
TEMPLATES = {
    "global_part": """\
# Names that are defined here are shared by all routines of this transformation.
# This runs afresh for each package.
""",
    "start_routine": """\
def start_routine(source_package, ctx):
    # source_package is a DataFrame of the source's fields, with RECORD and RECORDMODE.
    # Drop, change or add rows. A deletion (RECORDMODE "D") may carry only its key.
    return source_package
""",
    "rule": """\
def rule(source_fields, ctx):
    # source_fields is one record, with the source's fields as attributes.
    # Return the value, or raise SkipValue, SkipRecord or Abort.
    raise SkipValue
""",
    "end_routine": """\
def end_routine(result_package, ctx):
    # result_package is a DataFrame of the target's fields, with RECORD and RECORDMODE.
    # A field that has no rule is written only if end_routine_fields lists it.
    return result_package
""",
    "expert_routine": """\
def expert_routine(source_package, ctx):
    # Return every field of the target. RECORD ties a row to its source record.
    result_package = source_package.copy()
    return result_package
""",
    "meaning": """\
def meaning(value, ctx):
    # Return the text for this value, or None if it has no meaning.
    return None
""",
    "convert": """\
def convert(value, ctx):
    # value is text. Return text.
    return value
""",
    "extract": """\
def extract(ctx):
    # Set up once: open a file, call a service, or query ctx.connection.
    # In a delta, deliver what changed after ctx.delta_from, up to and including ctx.delta_to.
    ctx.monitor.info(f"Reading {ctx.source} in mode {ctx.update_mode}")
    # Yield dicts or DataFrames with the source's fields. Loadlight cuts them into packages.
    for number in range(1, 4):
        yield {"ID": number, "NAME": f"Record {number}"}
""",
    "library": """\
# A module that routines import by its name. It runs afresh for each package.
""",
}

SQL_TEMPLATES = {
    "start_routine": "-- One SELECT over source_package and any store.\nSELECT * FROM source_package\n",
    "end_routine": "-- One SELECT over result_package and any store.\nSELECT * FROM result_package\n",
    "expert_routine": (
        "-- Select every field of the target, and RECORD, from source_package and any store.\n"
        "SELECT * FROM source_package\n"
    ),
}

_MESSAGE = '(text, id="ZZZ", number=1, records=rows)'

CONTEXT = (
    Entry("ctx.request", "The request's number."),
    Entry("ctx.datapakid", "The package's number, from 1."),
    Entry("ctx.simulation", "Whether this is a dry run."),
    Entry(f"ctx.monitor.error{_MESSAGE}", "Rejects the records. On no record, turns the request red."),
    Entry(f"ctx.monitor.warning{_MESSAGE}", "Turns the request yellow, for a person to decide."),
    Entry(f"ctx.monitor.info{_MESSAGE}", "Shows in the monitor, and changes no light."),
    Entry("ctx.read(store, matching=None, columns=None)", "A store's rows, or those that match a frame."),
    Entry("ctx.keep_order()", "Keeps the order in which this routine returns its rows."),
    Entry(
        "ctx.lookup(store, field, *keys, on=date, default=empty)",
        "A store's field for each key, on a key date.",
    ),
    Entry(
        "ctx.convert_in(conversion, value, length, if_invalid)", "A conversion routine, to the stored form."
    ),
    Entry(
        "ctx.convert_out(conversion, value, if_invalid)",
        "A conversion routine, to the form that people read.",
    ),
    Entry('ctx.fiscal_period(day, variant="K4")', "The fiscal year and period of a date, as YYYYPPP."),
    Entry("ctx.formula(text, if_invalid, **values)", "Any formula of the rules, over the named values."),
)

EXTRACTOR_CONTEXT = (
    Entry("ctx.update_mode", '"full", "init", "delta" or "repeat".'),
    Entry("ctx.selections", "The load's filter: for each field its lines, with sign, option, low and high."),
    Entry("ctx.delta_from", "A delta takes what lies after this. None in a full load and an init."),
    Entry("ctx.delta_to", "A delta or an init takes what lies up to and including this."),
    Entry("ctx.source", "The source's name."),
    Entry("ctx.fields", "The names of the fields wanted."),
    Entry("ctx.package_size", "How many records make a package."),
    Entry("ctx.connection", "A SQLAlchemy connection that reads the source's database."),
)

PREDEFINED = (
    Entry("pd", "pandas."),
    Entry("Decimal", "Python's exact numbers, with 76 digits."),
    Entry("date", "Python's dates."),
    Entry("Abort(text)", "Raise it to stop the package and terminate the request."),
    Entry("SkipRecord", "Raise it in a field routine to drop the record."),
    Entry("SkipValue", "Raise it in a field routine to leave the field empty."),
)

HELPERS = (
    Entry("round_commercial(value, places=2)", "Rounds half away from zero."),
    Entry("divide(dividend, divisor, places=None, if_zero=0)", "Divides exactly, and guards against a zero."),
    Entry("allocate(total, weights, places=2, by=None)", "Splits a total into parts that add up to it."),
    Entry(
        'spread_over_days(rows, first, last, amounts, into="day", places=2)',
        "A row for each day, with an equal share.",
    ),
    Entry(
        'spread_over_months(rows, first, last, amounts, into="month", places=2)',
        "A row for each month between two dates, with the share of its days.",
    ),
    Entry(
        'spread_over_periods(rows, first, last, amounts, into="period", places=2, per_year=12)',
        "A row for each period, with an equal share.",
    ),
    Entry("add_periods(period, count, per_year=12)", "Moves a period YYYYPPP or a month YYYYMM."),
    Entry("periods_between(first, last, per_year=12)", "The last period minus the first."),
)
