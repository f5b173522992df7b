"""Loadlight's commands with the attempt check taken out: a control of the drill."""

import os
import sys

import django

from etlapp import cli

os.environ["DJANGO_SETTINGS_MODULE"] = "etlapp.settings"
django.setup()

from etlapp.loads.jobs.leases import Lease  # noqa: E402

Lease._require_held = lambda self: None
cli.dispatch(sys.argv[1:])
