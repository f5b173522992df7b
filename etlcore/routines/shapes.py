"""The columns that a start, end or expert routine must return."""

from collections import Counter
from collections.abc import Iterable

from etlcore.errors import suggestion
from etlcore.fields import CONTROL_COLUMNS, Structure

MESSAGE_COLUMNS = ("MSGTY", "MSGID", "MSGNO", "MSGTEXT")  # In the result of an SQL routine.


def package_name(kind: str) -> str:
    return "result_package" if kind == "end_routine" else "source_package"


def as_spelled(names: Iterable[str], fields: Iterable[str]) -> list[str]:
    """SQL ignores letter case."""
    spelled = {name.casefold(): name for name in (*CONTROL_COLUMNS, *MESSAGE_COLUMNS, *fields)}
    return [spelled.get(name.casefold(), name) for name in names]


def shape_fault(names: list[str], output: Structure) -> str:
    """Empty if these columns make a package of `output`."""
    counts, fields = Counter(names), dict.fromkeys(output.names)
    if doubled := [name for name, count in counts.items() if count > 1]:
        return f"The result has {_columns(doubled)} more than once. Keep one of each."
    missing = [name for name in fields if name not in counts and name not in CONTROL_COLUMNS]
    unknown = [name for name in counts if name not in fields and name not in CONTROL_COLUMNS]
    sentences = []
    if missing:
        sentences.append(f"The result lacks {_columns(missing)}. Return every field of {output.name}.")
    if unknown:
        sentences.append(
            f"The result has {_columns(unknown)}, which {output.name} does not have."
            f"{suggestion(unknown[0], missing or fields)} Leave working columns out."
        )
    return " ".join(sentences)


def _columns(names: list[str]) -> str:
    listed = ", ".join(f'"{name[:100]}"' for name in names[:10])
    more = f" and {len(names) - 10} more" if len(names) > 10 else ""
    return f"the column{'s' if len(names) > 1 else ''} {listed}{more}"
