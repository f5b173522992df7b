import secrets
from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User

from etlapp.access import users
from etlapp.access.acting import shell_user
from etlapp.access.roles import Role, in_words
from etlapp.command import LoadlightCommand
from etlcore.errors import LoadlightError


class Command(LoadlightCommand):
    help = "Gives a user exactly these roles. A new user is created, and its password is printed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", metavar="USER")
        parser.add_argument("roles", metavar="ROLE", nargs="+", choices=Role.values, help="%(choices)s")

    def handle(self, *args: Any, **options: Any) -> None:
        name, roles = options["user"], [Role(role) for role in options["roles"]]
        if not User.objects.exists():
            roles.append(Role.ADMINISTRATOR)  # Or nobody could manage users.
        if user := User.objects.filter(username=name).first():
            users.set_roles(user, roles, shell_user())
        else:
            self._create(name, roles)
        self.stdout.write(f"{name} is {in_words(roles, 'and')}.")

    def _create(self, name: str, roles: list[Role]) -> None:
        from etlapp.access.forms.users import NewUserForm

        password = secrets.token_urlsafe(12)
        form = NewUserForm({"username": name, "password1": password, "password2": password, "roles": roles})
        if not form.is_valid():
            raise LoadlightError(f"USER: {form.errors['username'][0]}")
        users.create(form.cleaned_data["username"], password, roles, shell_user())
        self.stdout.write(f"Password: {password}\nThe password is shown only this once.")
