"""JSON Lines: one object on each line."""

from collections.abc import Iterator
from contextlib import suppress

from etlcore.sources.files import causes
from etlcore.sources.files.formats.json.objects import DECODER, Objects, Pairs, as_text
from etlcore.sources.files.formats.text import blocks
from etlcore.sources.files.source_file import Rows, SourceFile


def json_lines_columns(file: SourceFile) -> list[str]:
    keys: dict[str, None] = {}
    for line in next(blocks.read_blocks(file))[2].splitlines():
        with suppress(ValueError, RecursionError):  # Reading the line says what is wrong with it.
            if isinstance(pairs := DECODER.decode(line.decode()), Pairs):
                keys |= dict.fromkeys(as_text(key) for key, _ in pairs)
    return list(keys)


def read_json_lines(file: SourceFile) -> Iterator[Rows]:
    file.say(causes.LAYOUT, "JSON Lines.")
    objects = Objects(file, "Write one object on each line.")
    for first_line, _, block in blocks.read_blocks(file):
        for number, line in enumerate(block.splitlines(), first_line):
            if line.strip():
                _add(objects, line.decode(), number)
        if objects:
            yield objects.take()
    objects.check_keys()


def _add(objects: Objects, line: str, number: int) -> None:
    try:
        value = DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        objects.reject(line, number, error)
    else:
        objects.add(value, line, number)
