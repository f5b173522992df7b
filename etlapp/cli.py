"""The entry point of `loadlight` and `manage.py`."""

import os
import sys

import django
from django.core.management import execute_from_command_line

from etlcore.errors import LoadlightError


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "etlapp.settings"
    try:
        django.setup()
        execute_from_command_line(["loadlight", *sys.argv[1:]])
    except LoadlightError as error:
        sys.exit(str(error))
