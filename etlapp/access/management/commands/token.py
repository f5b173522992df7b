from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User

from etlapp.access.acting import shell_user
from etlapp.access.forms.tokens import TokenForm
from etlapp.access.models import Token
from etlapp.command import LoadlightCommand
from etlcore.errors import LoadlightError, suggestion


class Command(LoadlightCommand):
    help = "Prints a new API token that acts as that user. It is shown only this once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", metavar="USER")
        parser.add_argument("--name", default="Command line", help="What the token is for.")
        parser.add_argument("--days", type=int, metavar="N", help="How long it works: by default a year.")

    def handle(self, *args: Any, **options: Any) -> None:
        users = {user.username: user for user in User.objects.filter(is_active=True)}
        if options["user"] not in users:
            remedy = suggestion(options["user"], users) if users else ' "loadlight serve" creates the first.'
            raise LoadlightError(f'There is no active user "{options["user"]}".{remedy}')
        form = TokenForm({"name": options["name"], "days": options["days"]})
        for option, errors in form.errors.items():
            raise LoadlightError(f"--{option}: {errors[0]}")
        self.stdout.write(Token.issue(users[options["user"]], by=shell_user(), **form.cleaned_data))
