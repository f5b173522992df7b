"""What objects and fields may be called."""

import re
from collections.abc import Iterable, Iterator

from etlcore.definitions.flow import RUNNABLE_KINDS, STRUCTURE_KINDS, Flow, Reference
from etlcore.definitions.parts import Path
from etlcore.errors import Problem, suggestion
from etlcore.fields import INTERNAL_PREFIX, RECORD, RECORDMODE, RULE_GROUP, Structure

MAX_NAME_LENGTH = 100


NOUNS = {
    "connections": "connection",
    "meanings": "meaning",
    "conversions": "conversion routine",
    "infoobjects": "InfoObject",
    "libraries": "library",
    "sources": "source",
    "infosources": "InfoSource",
    "stores": "store",
    "destinations": "destination",
    "transformations": "transformation",
    "loads": "load",
    "chains": "chain",
}

_OBJECT_NAME = re.compile(r"[^\W_][\w-]*")
_RESERVED = {
    RECORD: "a record's number in its package",
    RECORDMODE: "the record mode",
    RULE_GROUP: "the rule group that made a record",
}


def check_object_name(flow: Flow, reference: Reference) -> Iterator[Problem]:
    kind, name = reference
    if not _OBJECT_NAME.fullmatch(name) or len(name) > MAX_NAME_LENGTH:
        yield Problem(
            reference,
            f'"{name[: MAX_NAME_LENGTH + 1]}" cannot be a name. Use up to {MAX_NAME_LENGTH} letters, digits, '
            '"_" and "-", and start with a letter or digit.',
        )
    elif "__" in name:
        yield Problem(reference, 'A name cannot hold "__", which marks tables such as STORE__changes.')
    for rival_kind in next((kinds for kinds in (STRUCTURE_KINDS, RUNNABLE_KINDS) if kind in kinds), (kind,)):
        for rival in getattr(flow, rival_kind):
            if rival.casefold() == name.casefold() and (rival_kind, rival) != reference:
                yield Problem(
                    reference,
                    f'The {NOUNS[rival_kind]} "{rival}" has this name too, ignoring case. Rename one.',
                )


def is_plain_name(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME_LENGTH and name == name.strip() and name.isprintable()


def check_field_name(path: Path, name: str, is_record_mode: bool) -> Iterator[Problem]:
    if not is_plain_name(name):
        yield Problem(
            path,
            f"A field's name has 1 to {MAX_NAME_LENGTH} printable characters and no blanks around them. "
            'If the header in a file differs, give it as "column".',
        )
    elif name.startswith(INTERNAL_PREFIX):
        yield Problem(path, f'Names that start with "{INTERNAL_PREFIX}" are reserved. Rename the field.')
    elif name.upper() in _RESERVED and not (is_record_mode and name == RECORDMODE):
        remedy = 'Rename the field; if the name is a header in a file, give it as "column".'
        if is_record_mode and name.upper() == RECORDMODE:
            remedy = f"Write it as {RECORDMODE}; headers match in any case."
        elif name.upper() == RECORDMODE and path[0] == "sources":
            remedy = f'Add "record_mode: {RECORDMODE}" to the source, or rename the field.'
        yield Problem(path, f'"{name}" is reserved for {_RESERVED[name.upper()]}. {remedy}')


def repeated(paths_and_names: Iterable[tuple[Path, str]]) -> Iterator[Problem]:
    seen: dict[str, str] = {}
    for path, name in paths_and_names:
        if name.casefold() in seen:
            yield Problem(path, f'"{name}" repeats "{seen[name.casefold()]}"; case does not count. Keep one.')
        seen.setdefault(name.casefold(), name)


def listed(path: Path, names: Iterable[str]) -> list[tuple[Path, str]]:
    return [((*path, index), name) for index, name in enumerate(names)]


def keyed(path: Path, names: Iterable[str]) -> list[tuple[Path, str]]:
    return [((*path, name), name) for name in names]


def unknown(path: Path, noun: str, name: str, known: Iterable[str]) -> Problem:
    return Problem(path, f'There is no {noun} "{name}".{suggestion(name, known)}')


def unknown_field(path: Path, name: str, owner: str, known: Iterable[str]) -> Problem:
    return Problem(path, f'"{owner}" has no field "{name}".{suggestion(name, known)}')


def check_field_list(paths_and_names: list[tuple[Path, str]], structure: Structure) -> Iterator[Problem]:
    """Each name is a field of the structure, and stands there once."""
    yield from repeated(paths_and_names)
    for path, name in paths_and_names:
        if not structure.find(name):
            yield unknown_field(path, name, structure.name, structure.names)
