"""Loadlight's commands, with a store's new version committed ahead of its request: a control of the drill."""

import os
import sys

import django

from etlapp import cli

os.environ["DJANGO_SETTINGS_MODULE"] = "etlapp.settings"
django.setup()

from etlapp.loads import warehouse  # noqa: E402
from etlapp.loads.locking import exclusive  # noqa: E402
from etlapp.loads.steps import committing  # noqa: E402

activate, add_version = committing._activate, warehouse.add_version


def activate_and_commit(lease, stores, requests):
    activated = activate(lease, stores, requests)
    with exclusive():
        return add_version(lease.job.request.target.name, activated, stores)


committing._activate = activate_and_commit
warehouse.add_version = lambda name, version, based_on: version
cli.dispatch(sys.argv[1:])
