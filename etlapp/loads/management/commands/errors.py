import json
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from typing import Any

from django.core.management import CommandError
from django.db.models import QuerySet

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.models import StackEntry
from etlapp.modeling import catalog
from etlcore.errors import LoadlightError

LISTED = 100


def _assignment(text: str) -> tuple[str, str]:
    field, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f'"{text}" is not of the form FIELD=VALUE')
    return field.strip(), value


class Command(LoadlightCommand):
    help = "Lists the entries of a load's error stack, or corrects or discards some."

    def add_arguments(self, parser: ArgumentParser) -> None:
        pairs: dict[str, Any] = {
            "type": _assignment,
            "action": "append",
            "default": [],
            "metavar": "FIELD=VALUE",
        }
        parser.add_argument("load", metavar="LOAD")
        parser.add_argument("ids", nargs="*", type=int, metavar="ID", help="Only these entries.")
        parser.add_argument("--where", **pairs, help="Only entries whose field holds this text.")
        parser.add_argument(
            "--all", action="store_true", help=f"Every entry. A list otherwise ends at {LISTED}."
        )
        action = parser.add_mutually_exclusive_group()
        action.add_argument("--set", **pairs, help="Correct a field, in the notation of the entry's file.")
        action.add_argument("--discard", action="store_true", help="Give the entries up.")
        action.add_argument("--json", action="store_true", help="List the entries as one JSON object.")
        parser.add_argument("--reason", default="", metavar="TEXT", help="Why they are discarded.")

    def handle(self, *args: Any, **options: Any) -> None:
        # These import the engine, which listing the commands need not wait for.
        from etlapp.loads import stack, stack_search

        if options["reason"] and not options["discard"]:
            raise CommandError("--reason goes only with --discard.", returncode=2)
        load = catalog.find("loads", options["load"])
        entries = _numbered(stack.waiting(load), options["ids"])
        where = stack_search.spelled(
            dict(options["where"]), stack.columns_of(catalog.active_flow(), load.name)
        )
        entries = stack_search.holding(entries, where)
        if not options["set"] and not options["discard"]:
            shown = entries if options["all"] or options["json"] else entries[:LISTED]
            listed = [_as_data(entry, stack_search.in_words([entry.notation])) for entry in shown]
            if options["json"]:
                self.stdout.write(json.dumps({"load": load.name, "entries": listed}))
            else:
                self.stdout.write("\n".join(_lines(listed, entries.count())))
            return
        if not (options["ids"] or where or options["all"]):
            raise LoadlightError("Choose the entries by their ids, with --where FIELD=VALUE, or with --all.")
        if not entries.exists():
            raise LoadlightError(f'No entry matches. "loadlight errors {load.name}" lists those that wait.')
        if options["discard"]:
            count = stack.discard(load.name, entries, shell_user(), options["reason"])
            self.stdout.write(f"Discarded {_entries(count)}.")
        else:
            count = stack.correct(load.name, entries, dict(options["set"]), shell_user())
            self.stdout.write(f"Corrected {_entries(count)}. To load them: loadlight repost {load.name}")


def _numbered(entries: QuerySet[StackEntry], ids: list[int]) -> QuerySet[StackEntry]:
    if not ids:
        return entries
    chosen = entries.filter(pk__in=[number for number in ids if 0 < number < 2**63])
    if absent := sorted(set(ids) - set(chosen.values_list("pk", flat=True))):
        raise LoadlightError(
            f"Entry {absent[0]} does not wait in this load's error stack. List it to see which do."
        )
    return chosen


def _as_data(entry: StackEntry, notation: str) -> dict[str, Any]:
    return {
        "id": entry.pk,
        "request": entry.request_id,
        "file": entry.file,
        "line": entry.line,
        "values": json.loads(entry.values),
        "notation": notation,
        "message": {"id": entry.message_id, "number": entry.number, "text": entry.text, "field": entry.field},
    }


def _lines(listed: list[dict[str, Any]], count: int) -> Iterator[str]:
    for entry in listed:
        line = f", line {entry['line']} of {entry['file']} ({entry['notation']})" if entry["line"] else ""
        yield f"Entry {entry['id']}: request {entry['request']}{line}"
        yield "  " + " ".join(
            f"{name}={json.dumps(text, ensure_ascii=False)}" for name, text in entry["values"].items()
        )
        yield "  {id} {number:03}  {text}".format(**entry["message"])
    yield f"{_entries(count)}." + (" --all lists them all." if count > len(listed) else "")


def _entries(count: int) -> str:
    return f"{count:,} {'entry' if count == 1 else 'entries'}"
