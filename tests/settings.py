"""Settings for tests in this process. They never touch the user's own home, database or broker."""

import atexit
import os
import shutil
import tempfile

os.environ["LOADLIGHT_HOME"] = tempfile.mkdtemp(prefix="loadlight-tests-")
os.environ.pop("DATABASE_URL", None)
os.environ.pop("REDIS_URL", None)
atexit.register(shutil.rmtree, os.environ["LOADLIGHT_HOME"], ignore_errors=True)

from etlapp.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# A file, and the very one that a worker started on this home opens.
DATABASES["default"]["TEST"] = {"NAME": str(DATABASES["default"]["NAME"])}  # noqa: F405
