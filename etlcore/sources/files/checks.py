"""Checks a source's settings. Whether its file exists is a matter for the request."""

from etlcore.definitions.kinds import Faults
from etlcore.sources.files.formats.fixed.positions import position_faults
from etlcore.sources.files.formats.headers import column_number
from etlcore.sources.files.formats.separated.layout import DELIMITERS
from etlcore.sources.files.formats.separated.quoting import Dialect
from etlcore.sources.files.row_numbers import as_in_the_file
from etlcore.sources.files.spec import FileSource
from etlcore.staging.cells import BLANKS
from etlcore.staging.notation.dates import date_patterns


def faults_of(source: FileSource) -> Faults:
    return [*_file_faults(as_in_the_file(source)), *_number_faults(source)]


def _number_faults(source: FileSource) -> Faults:
    if not source.row_number:
        return
    types = [
        spec.type for name, spec in source.fields.items() if name.casefold() == source.row_number.casefold()
    ]
    if types != ["int"] or len(source.fields) == 1:
        text = f'The rows\' numbers need an int field "{source.row_number}" beside those of the file. Add it.'
        yield ("row_number",), text


def _dialect_faults(source: FileSource) -> Faults:
    delimiter, quote, escape, _ = Dialect.of(source, source.separator)
    if delimiter and (not _is_sign(delimiter) or delimiter == quote):
        yield ("delimiter",), f'"{delimiter}" cannot separate cells. Give one sign, such as ";", or "tab".'
    for key, sign, example in (("quote", quote, "'"), ("escape", escape, "\\")):
        if (
            sign
            and getattr(source, key)
            and (not _is_sign(sign) or sign in BLANKS + (delimiter or DELIMITERS))
        ):
            text = f'Give one sign that is no separator, such as {example}, or "none".'
            yield (key,), f'"{sign}" cannot be the {key} sign. {text}'


def _is_sign(text: str) -> bool:
    return len(text) == 1 and not text.isalnum() and text not in "\r\n\0"


def _file_faults(source: FileSource) -> Faults:
    if "\0" in source.path:
        yield ("path",), "A path cannot hold a NUL character."
    try:
        "a".encode(source.encoding or "utf-8")
    except (LookupError, ValueError):
        yield (
            ("encoding",),
            f'"{source.encoding}" is no encoding. Name one such as utf-8, cp1250 or shift_jis.',
        )
    yield from _dialect_faults(source)
    try:
        date_patterns(source.date_format)
    except ValueError as error:
        yield ("date_format",), str(error)
    for label in source.skip_labels:
        if not label.split("=", 1)[-1].strip("*" + BLANKS):
            yield ("skip_labels",), f'"{label}" would leave out any row. Give a label, such as "of which *".'
    if source.header_row and not source.header:
        yield (
            ("header_row",),
            'A file without a header has no "header_row". To pass over titles, set "skip_rows".',
        )
    positions = {name: field.position for name, field in source.fields.items()}
    for name, text in position_faults(positions):
        yield ("fields", name, "position"), text
    if source.delimiter and any(positions.values()):
        yield ("delimiter",), 'Fixed-width text has no "delimiter". Remove it, or the fields\' positions.'
    yield from _column_faults(source)


def _column_faults(source: FileSource) -> Faults:
    for name, field in source.fields.items():
        if field.column and not source.header and not column_number(field.column, has_header=False):
            text = f'A file without a header has no column "{field.column}". Give its number, from 1.'
            yield ("fields", name, "column"), text
        if field.other_columns and (not source.header or column_number(field.column, has_header=True)):
            text = 'This field finds its column by number, so it has no "other_columns". Remove them.'
            yield ("fields", name, "other_columns"), text
        elif not all(map(str.strip, field.other_columns)):
            yield ("fields", name, "other_columns"), "One of these names is blank. Remove it."
