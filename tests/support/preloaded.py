"""What the commands of `forked` share. Nothing here may read Django's settings, as they differ by home."""

import gc
import importlib
import sys

from etlapp import cli

sys.meta_path.insert(0, cli._NoPandas())
for name in (
    "celery.app.amqp",
    "cryptography.fernet",
    "django.db.backends.sqlite3.base",
    "django.db.migrations",
    "django.shortcuts",
    "django.template.defaulttags",
    "django.views.generic",
    "environ",
    "etlcore.checks.flow",
    "etlcore.stores.query",
    "filelock",
    "psutil",
    "yaml",
):
    importlib.import_module(name)
# Both are built at their first use.
sys.modules["etlcore.definitions.flow"].Flow.model_rebuild()
sys.modules["etlcore.formulas.language.syntax"].parse("1")
gc.freeze()
