import os
import sqlite3
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import environ

from etlapp.home import open_home, secret_key

env = environ.Env()

HOME = open_home()
DATA_ROOT = HOME / "data"
# Where paths that are set in the browser may lead.
_folders = env.str("LOADLIGHT_ALLOWED_FOLDERS", "").split(os.pathsep)
ALLOWED_FOLDERS = [folder for folder in _folders if folder] or [HOME / "files"]

# A wheel carries templates and static files inside the package; a checkout keeps them at its top.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

DEBUG = False
SECRET_KEY = secret_key(HOME)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]

INSTALLED_APPS = [
    "etlapp.access",  # Before Django's, as its changepassword takes the place of that one.
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_ace",
    "django_htmx",
    "lucide",
    "etlapp.modeling",
    "etlapp.loads",
    "etlapp.terminal",
    "etlapp.admin",
    "etlapp.ui",
    "etlapp.workbench",
    "monitor",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "etlapp.ui.middleware.LoginMiddleware",
    "etlapp.ui.middleware.browser_timezone",
    "etlapp.ui.middleware.fresh_pages",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "etlapp.ui.middleware.no_null_in_path",
    "etlapp.access.middleware.RightsMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "etlapp.urls"
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]

# Behind a proxy all clients share an address, so only the name counts. Axes warns of that in a plain list.
AXES_LOCKOUT_PARAMETERS = lambda request, credentials: ["username"]  # noqa: E731
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = AXES_ENABLE_ADMIN = False
AXES_LOCKOUT_CALLABLE = "etlapp.access.views.refusals.locked_out"

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "img-src": ["'self'", "data:"],  # Ace and the OpenAPI page keep their icons in their style sheets.
    }
}

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
# The OpenAPI page's files. As an installed app, Ninja would be imported by every command.
_NINJA = Path(str(getattr(find_spec("ninja"), "origin", ""))).parent
STATICFILES_DIRS = [_ASSETS / "static", _NINJA / "static"]
WHITENOISE_USE_FINDERS = True

USE_TZ = True
USE_I18N = False
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"


def _sqlite_options() -> dict[str, object]:
    # Earlier versions can, rarely, corrupt a database in WAL mode.
    version = sqlite3.sqlite_version_info
    wal_is_safe = version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)
    journal = "WAL" if wal_is_safe else "TRUNCATE"
    return {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": f"PRAGMA journal_mode={journal}"}


if env.str("DATABASE_URL", ""):
    DATABASES = {"default": env.db("DATABASE_URL")}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "loadlight.sqlite3"}}
if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["OPTIONS"] = _sqlite_options()

REDIS_URL = env.str("REDIS_URL", "")
LEASE_SECONDS = max(3, env.int("LOADLIGHT_LEASE_SECONDS", 30))
MAX_UPLOAD_MB = max(1, env.int("LOADLIGHT_MAX_UPLOAD_MB", 1024))
WEB_HOST = env.str("LOADLIGHT_HOST", "127.0.0.1")
WEB_PORT = env.int("LOADLIGHT_PORT", 8000)

PUBLIC_URL = env.str("LOADLIGHT_URL", "").rstrip("/")
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
IS_BEHIND_TLS = PUBLIC_URL.startswith("https://")
if IS_BEHIND_TLS:
    CSRF_COOKIE_SECURE = SESSION_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_SECONDS = max(0, env.int("LOADLIGHT_HSTS_SECONDS", 365 * 24 * 3600))
    # Subdomains and browsers' preload lists are for the domain's owner to decide, not for one application.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}, "waitress.queue": {"level": "ERROR"}},
}
