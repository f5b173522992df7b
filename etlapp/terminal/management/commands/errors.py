import json
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from django.core.management import CommandError
from django.db.models import QuerySet

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.models import StackEntry
from etlapp.modeling import catalog
from etlcore.errors import LoadlightError

if TYPE_CHECKING:
    from etlapp.loads.error_stack.entries import Stack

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
        parser.add_argument(
            "--aside", action="store_true", help="The entries of a source or target that the load had before."
        )
        action = parser.add_mutually_exclusive_group()
        action.add_argument("--set", **pairs, help="Correct a field, in the notation of the entry's file.")
        action.add_argument(
            "--discard",
            action="store_true",
            help="Give the entries up. Rows that they would change stay as they are.",
        )
        action.add_argument("--json", action="store_true", help="List the entries as one JSON object.")
        parser.add_argument("--reason", default="", metavar="TEXT", help="Why they are discarded.")

    def handle(self, *args: Any, **options: Any) -> None:
        # These import the engine, which listing the commands need not wait for.
        from etlapp.loads.error_stack import search
        from etlapp.loads.error_stack.entries import Stack, in_batches

        if options["reason"] and not options["discard"]:
            raise CommandError("--reason goes only with --discard.", returncode=2)
        if options["aside"] and options["set"]:
            raise CommandError("Entries that are set aside can be listed or discarded.", returncode=2)
        stack = Stack.of_load(catalog.find("loads", options["load"]))
        entries = search.chosen(stack, options["ids"], dict(options["where"]), options["aside"])
        if options["set"] or options["discard"]:
            self.stdout.write(_change(stack, entries, options))
            return
        batches = in_batches(entries) if options["all"] or options["json"] else [entries[:LISTED]]
        listed = (entry for some in batches for entry in search.as_data(stack, some))
        aside = stack.aside.count()
        if options["json"]:
            # Entry by entry, as a whole stack may not fit in memory.
            self.stdout.write(f'{{"load": {json.dumps(stack.name)}, "entries": [', ending="")
            for number, entry in enumerate(listed):
                self.stdout.write((", " if number else "") + json.dumps(entry), ending="")
            self.stdout.write(f'], "aside": {aside}}}')
            return
        for line in _lines(listed, entries.count(), options["all"]):
            self.stdout.write(line)
        if aside and not options["aside"]:
            self.stdout.write(f"Set aside for an earlier source or target: {aside:,}. --aside lists them.")


def _change(stack: "Stack", entries: QuerySet[StackEntry], options: dict[str, Any]) -> str:
    from etlapp.loads.error_stack.actions import correct, correct_one, discard, note_on_unconfirmed

    name, ids, values = stack.name, options["ids"], dict(options["set"])
    if not (ids or options["where"] or options["all"]):
        raise LoadlightError("Choose the entries by their ids, with --where FIELD=VALUE, or with --all.")
    if not entries.exists():
        raise LoadlightError(f'No entry matches. "loadlight errors {name}" lists those that wait.')
    if options["discard"]:
        count = discard(name, entries, shell_user(), options["reason"])
        return f"Discarded {_entries(count)}. A row that such a record would change or remove stays as it is."
    if len(ids) == 1:
        correct_one(name, ids[0], values, shell_user())
        count, note = 1, f"It now reads {_in_a_line(stack.values_of(stack.waiting.get(pk=ids[0])))}."
    else:
        count, note = correct(name, entries, values, shell_user()), note_on_unconfirmed(stack)
    sentences = (f"Corrected {_entries(count)}.", note, f"To load them: loadlight repost {name}")
    return " ".join(filter(None, sentences))


def _in_a_line(values: dict[str, str]) -> str:
    return " ".join(f"{name}={json.dumps(text, ensure_ascii=False)}" for name, text in values.items())


def _lines(listed: Iterator[dict[str, Any]], count: int, is_all: bool) -> Iterator[str]:
    for entry in listed:
        line = f", line {entry['line']} of {entry['file']} ({entry['notation']})" if entry["line"] else ""
        yield f"Entry {entry['id']}: request {entry['request']}{line}"
        yield f"  {_in_a_line(entry['values'])}"
        yield "  {id} {number:03}  {text}".format(**entry["message"])
    yield f"{_entries(count)}." + (" --all lists them all." if count > LISTED and not is_all else "")


def _entries(count: int) -> str:
    return f"{count:,} {'entry' if count == 1 else 'entries'}"
