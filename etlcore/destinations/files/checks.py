"""Checks of a file as a destination, and of a load into one."""

from collections.abc import Iterator
from pathlib import Path

from etlcore.definitions.flow import Flow
from etlcore.definitions.kinds import Faults
from etlcore.definitions.loads import Load
from etlcore.destinations.checks import problems_of
from etlcore.destinations.files.paths import FORMAT_OF_SUFFIX, PLACEHOLDERS, format_of, placeholders_in
from etlcore.destinations.files.spec import FileDestination
from etlcore.errors import Problem
from etlcore.fields import Structure

_CSV_SETTINGS = ("delimiter", "decimal", "for_spreadsheets")


def check_file(flow: Flow, spec: FileDestination, structure: Structure) -> Iterator[Problem]:
    return problems_of(structure.name, _file_faults(spec))


def check_load_into_file(spec: FileDestination, name: str, load: Load) -> Iterator[Problem]:
    if "request" in placeholders_in(spec.path):
        return
    if load.mode == "delta" or load.on_error != "fail":
        key, part = ("mode", "delta") if load.mode == "delta" else ("on_error", "repost")
        text = (
            f"A {part} brings only some of the records, so it is red while the last file has not been "
            'fetched and moved away. Put {request} in the destination\'s "path".'
        )
        yield Problem(("loads", name, key), text, is_warning=True)


def _file_faults(spec: FileDestination) -> Faults:
    if not spec.path or spec.path.endswith("/") or not spec.path.isprintable():
        yield ("path",), "Give the path of a file, such as out/orders-{request}.csv."
        return
    known = ", ".join(f"{{{name}}}" for name in PLACEHOLDERS)
    for name in placeholders_in(spec.path):
        if name not in PLACEHOLDERS:
            yield ("path",), f"{{{name}}} is no placeholder. Use {known}; for a brace itself, double it."
    suffix = Path(spec.path).suffix.lower()
    if not format_of(spec):
        yield ("path",), 'The name does not say the format. Add "file_format": csv, parquet or xlsx.'
    elif FORMAT_OF_SUFFIX.get(suffix, format_of(spec)) != format_of(spec) or suffix in (
        ".gz",
        ".zip",
        ".xls",
    ):
        yield ("path",), f'A name that ends in "{suffix}" would mislead: the file is {format_of(spec)}.'
    elif format_of(spec) != "csv":
        given = (setting for setting in _CSV_SETTINGS if spec.content().get(setting, False) is not False)
        yield from (((setting,), "This applies only to CSV. Remove it.") for setting in given)
    elif len(spec.separator) != 1 or spec.separator.isalnum() or spec.separator in '"\r\n':
        yield ("delimiter",), 'Give one character that is no letter, digit or quote, such as ";", or "tab".'
