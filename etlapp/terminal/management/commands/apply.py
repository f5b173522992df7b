from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.outdated.activations import marked_by
from etlapp.modeling.flowfiles.applying import apply_file
from etlapp.modeling.kinds import describe
from etlapp.terminal.outdated import described


class Command(LoadlightCommand):
    help = "Checks, saves and activates the objects of a flow file, all or none."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FLOW.yaml", type=Path)

    def handle(self, *args: Any, **options: Any) -> None:
        applied = apply_file(options["file"], shell_user())
        for warning in applied.warnings:
            self.stderr.write(warning, style_func=self.style.WARNING)
        changed, unchanged = applied.activation.changed, applied.activation.unchanged
        for version in changed:
            self.stdout.write(
                f"Activated {describe(version.definition.reference)}, version {version.number}."
            )
        self.stdout.write(f"{len(changed):,} activated, {len(unchanged):,} unchanged.")
        for mark in marked_by(changed):
            self.stdout.write(described(mark))
