"""What the editor offers to the author of a routine: templates, parameters and completions."""

from collections.abc import Iterable
from typing import TypedDict

from etlcore.fields import RECORD, RECORDMODE, Field
from etlcore.routines import catalog
from etlcore.routines.catalog import Entry

_CTX = Entry("ctx", "The request, the monitor, the stores and the helpers.")
_SOURCE_PACKAGE = Entry("source_package", "The source's fields, with RECORD and RECORDMODE.")

ENTRIES = (*catalog.CONTEXT, *catalog.HELPERS, *catalog.PREDEFINED)
PARAMETERS = {
    "global_part": (),
    "start_routine": (_SOURCE_PACKAGE, _CTX),
    "rule": (Entry("source_fields", "One record, with the source's fields as attributes."), _CTX),
    "end_routine": (Entry("result_package", "The target's fields, with RECORD and RECORDMODE."), _CTX),
    "expert_routine": (_SOURCE_PACKAGE, _CTX),
}


class Word(TypedDict):
    value: str
    meta: str
    help: str
    after: str  # What stands before the dot; "*" for any frame or record, and "" for no dot.


def templates(kind: str) -> dict[str, str]:
    """By the languages in which this kind can be written."""
    sql = {"sql": catalog.SQL_TEMPLATES[kind]} if kind in catalog.SQL_TEMPLATES else {}
    return {"python": catalog.TEMPLATES[kind]} | sql


def python_words(
    fields: Iterable[Field] = (), libraries: Iterable[str] = (), more: Iterable[Entry] = ()
) -> list[Word]:
    words = {}
    for entry in (*ENTRIES, *more):
        *owners, name = parts = entry.name.split(".")
        for depth, owner in enumerate(owners):
            words[tuple(parts[: depth + 1])] = Word(
                value=owner, meta="", help="", after=".".join(parts[:depth])
            )
        described = f"{entry.signature}\n{entry.help}"
        words[tuple(parts)] = Word(value=name, meta="", help=described, after=".".join(owners))
    modules = [Word(value=name, meta="library", help="", after="") for name in libraries]
    return [*words.values(), *_column_words(fields), *modules]


def sql_words(fields: Iterable[Field], stores: Iterable[str]) -> list[Word]:
    return [*_column_words(fields), *(Word(value=name, meta="store", help="", after="") for name in stores)]


def _column_words(fields: Iterable[Field]) -> list[Word]:
    columns = {field.name: (str(field.type), field.label) for field in fields}
    if columns:
        columns |= {RECORD: ("int", "The record's number in its package."), RECORDMODE: ("char(1)", "")}
    return [
        Word(value=name, meta=type_name, help=label, after=after)
        for name, (type_name, label) in columns.items()
        for after in ("", "*")
    ]
