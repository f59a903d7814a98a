"""Every setting comes from the environment; docs/operations.md lists them."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from dashboard.site.embedded.postgres import Postgres
from dashboard.site.embedded.valkey import Valkey
from dashboard.site.home import Home

env = environ.Env()
BASE_DIR = Path(__file__).resolve().parents[2]
HOME = Home.current()
DEMO = env.bool("CACHELEDGER_DEMO", False)

SECRET_KEY = env.str("CACHELEDGER_SECRET_KEY", "") or HOME.secret_key()
DEBUG = False

# `serve` notes where it listens, so that links made by other commands lead there.
LAST_ADDRESS_FILE = HOME.private / "address"
_last_address = LAST_ADDRESS_FILE.read_text() if LAST_ADDRESS_FILE.exists() else "http://127.0.0.1:8000"
BASE_URL = (env.str("CACHELEDGER_BASE_URL", "") or _last_address).rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", urlsplit(BASE_URL).hostname]

TIME_ZONE = env.str("CACHELEDGER_TIME_ZONE", "UTC")
REPORTING_CURRENCY = env.str("CACHELEDGER_CURRENCY", "USD").upper()
# The longest that a provider may keep a prompt. No longer TTL is recommended.
MAX_CACHE_TTL_SECONDS = env.int("CACHELEDGER_MAX_CACHE_TTL_SECONDS", None)

_database = env.db_url_config(env.str("DATABASE_URL", "") or Postgres(HOME).url)
_database["OPTIONS"] = {"connect_timeout": 5, **_database.get("OPTIONS", {})}
DATABASES = {"default": {**_database, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", "") or Valkey(HOME).url
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BEAT_SCHEDULER = "dashboard.site.celery:Scheduler"
CELERY_TASK_DEFAULT_QUEUE = "default"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 16  # A thread's acknowledgement can lag a second; the next task must not wait.
CELERY_DB_REUSE_MAX = 10_000  # Celery would otherwise reconnect for every task.

INSTALLED_APPS = [
    "dashboard.site",
    "dashboard.pages",
    "dashboard.finance",
    "dashboard.alerts",
    "dashboard.diagnosis",
    "dashboard.reports",
    "ingest.billing",
    "ingest.releases",
    "ingest.rollups",
    "ingest.usage",
    "ingest.prices",
    "ingest.audit",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.staticfiles",
    "django.forms",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]

MIDDLEWARE = [
    "dashboard.site.middleware.ApiLane",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

AUTH_USER_MODEL = "site.User"
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "/"

ROOT_URLCONF = "dashboard.site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
FORM_RENDERER = "dashboard.pages.forms.FormRenderer"
STATIC_URL = "/static/"
STATICFILES_DIRS = [BASE_DIR / "static"]
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["ingest.usage.auth.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["ingest.usage.auth.HasScope"],
    "DEFAULT_RENDERER_CLASSES": ["ingest.api.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "ingest.api.handle_exception",
}

LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "filters": {"repeats": {"()": "dashboard.site.logs.WithoutRepeats"}},
    "formatters": {"text": {"format": "{asctime} {levelname} {processName} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "text", "filters": ["repeats"]}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        # These would print the URLs of alert destinations, which are secrets.
        **{name: {"level": "CRITICAL"} for name in ("apprise", "httpx", "httpcore", "urllib3")},
    },
}
