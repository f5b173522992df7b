"""A simulation as the command prints it."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from etlapp.loads.dryruns.simulation.result import Deletions, HeldRecords, Simulated
from etlapp.loads.requests.reports import counts_as_text, messages_as_text

_ROWS_PRINTED = 5
_KEYS_PRINTED = 20
_MESSAGES_OF_A_KIND = 10


def as_text(result: Simulated) -> str:
    read = result["records"]["read"]
    covered = f"{'all' if result['is_whole'] else 'the first'} {read:,} record{'s' * (read != 1)}"
    lines = [
        f"Simulation of {result['load']}: {result['light']}. Nothing was written.",
        f"Drafts: {', '.join(result['drafts'])}"
        if result["drafts"]
        else "There is no draft: this is the active version.",
        f"Covered {covered} of {result['origin']}." + " For more: --records N|all" * result["is_cut_short"],
        counts_as_text(result["records"]),
        *messages_as_text(result, _MESSAGES_OF_A_KIND),
    ]
    for step in result["steps"]:
        lines += _step(step, result["shown_package"])
    if result["printed"]:
        lines += ["", "Printed:", result["printed"].rstrip()]
    if effect := result["effect"]:
        lines += [
            "",
            f"Rows of {result['target']}: " + ", ".join(f"{n:,} {name}" for name, n in effect.items()),
        ]
    lines += _held_back(result["held_back"])
    lines += _deletions(result["deletions"], result["target"])
    if result["differences"]:
        lines += _differences(result["differences"])
    return "\n".join([*lines, *result["notes"]])


def _held_back(held: HeldRecords | None) -> Iterator[str]:
    if held and held["count"]:
        yield ""
        yield f"Records that would be held back behind rejected ones: {held['count']:,}"
        places = (
            f"Package {each['package']}, record {each['record']}: {_key(each['key'])}"
            for each in held["records"]
        )
        yield from _first(places, held["count"])


def _deletions(deletions: Deletions | None, target: str) -> Iterator[str]:
    if deletions and deletions["count"]:
        fate = "flagged as deleted in" if deletions["are_flagged"] else "deleted from"
        yield ""
        yield f"Keys that would be {fate} {target}: {deletions['count']:,}"
        yield from _first(map(_key, deletions["keys"]), deletions["count"])


def _key(key: dict[str, str]) -> str:
    return ", ".join(f'{name} "{text if text.isprintable() else repr(text)}"' for name, text in key.items())


def _first(lines: Iterator[str], count: int) -> Iterator[str]:
    yield from (f"  {line}" for line in islice(lines, _KEYS_PRINTED))
    if count > _KEYS_PRINTED:
        yield f"  ... and {count - _KEYS_PRINTED:,} more"


def _step(step: dict[str, Any], package: int | None) -> Iterator[str]:
    end = "failed" if step["has_failed"] else f"{step['records_out']:,} out"
    yield ""
    yield f"Package {package}, {step['name'].replace('_', ' ')}: {step['records_in']:,} in, {end}"
    if step["package"]:
        yield from _table(step["package"])


def _differences(found: dict[str, Any]) -> Iterator[str]:
    yield ""
    yield "Against the active version: " + ", ".join(
        f"{found[key]:,} {key}" for key in ("changed", "added", "removed")
    )
    if found["packages_not_compared"]:
        yield f"Packages that stop in either version are not compared: {found['packages_not_compared']:,}."
    yield from _table(found["table"])
    for total in found["totals"]:
        yield (
            f"Total of {total['field']} {total['unit']}".rstrip() + f": {total['active']} > {total['draft']}"
        )
    yield from found["writes"]


def _table(table: dict[str, Any]) -> Iterator[str]:
    rows = table["rows"][:_ROWS_PRINTED]
    if not rows:
        return
    lines = [["", "RECORD", *table["columns"]]]
    for row in rows:
        values = row["values"] | {
            name: f"{old} > {row['values'].get(name, '')}" for name, old in row["before"].items()
        }
        cells = [values.get(name, "") for name in table["columns"]]
        cells = [cell if cell.isprintable() else repr(cell) for cell in cells]
        lines.append([row["change"], str(row["record"] or ""), *cells])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    yield from ("  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    if table["total"] > len(rows):
        yield f"  ... and {table['total'] - len(rows):,} more"
