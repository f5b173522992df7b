from argparse import ArgumentParser
from typing import Any

from etlapp.access import users
from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand


class Command(LoadlightCommand):
    help = "Lets a user log in again at once after too many wrong passwords."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", metavar="USER")

    def handle(self, *args: Any, **options: Any) -> None:
        was_locked = users.unlock(users.find_user(options["user"]), shell_user())
        self.stdout.write(f"{options['user']} {'is unlocked' if was_locked else 'was not locked'}.")
