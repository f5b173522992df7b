"""Settings for tests in this process. They never touch the user's own home, database or broker."""

import atexit
import os
import shutil
import tempfile

os.environ["LOADLIGHT_HOME"] = tempfile.mkdtemp(prefix="loadlight-tests-")
for name in ("DATABASE_URL", "REDIS_URL", "LOADLIGHT_URL"):
    os.environ.pop(name, None)
if os.environ.get("LOADLIGHT_TEST_DATABASE") == "postgresql":
    from tests.support.servers import Postgres

    server = Postgres().__enter__()
    atexit.register(server.__exit__)
    os.environ["DATABASE_URL"] = server.url("loadlight")
atexit.register(shutil.rmtree, os.environ["LOADLIGHT_HOME"], ignore_errors=True)

from etlapp.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# The very database that a worker started on this home opens.
DATABASES["default"]["TEST"] = {"NAME": str(DATABASES["default"]["NAME"])}  # noqa: F405
