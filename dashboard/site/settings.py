"""Every setting comes from the environment; docs/operations.md lists them."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dashboard.runtime.embedded.postgres import Postgres
from dashboard.runtime.embedded.valkey import Valkey
from dashboard.runtime.home import Home
from dashboard.site import environment as env
from ingest import limits

BASE_DIR = Path(__file__).resolve().parents[2]
# A wheel carries the templates, static files and recipes inside this package.
ASSETS_DIR = Path(__file__).parent / "assets" if (Path(__file__).parent / "assets").exists() else BASE_DIR
HOME = Home.current()
DEMO = bool(env.text("CACHELEDGER_DEMO"))

# Reporting

TIME_ZONE = env.time_zone("CACHELEDGER_TIME_ZONE")
REPORTING_CURRENCY = env.currency("CACHELEDGER_CURRENCY")
# The longest that a provider may keep a prompt. No longer TTL is recommended.
MAX_CACHE_TTL_SECONDS = env.positive_number("CACHELEDGER_MAX_CACHE_TTL_SECONDS")
# Raw events of closed months older than this are deleted. Their sums stay.
RETENTION_DAYS = env.positive_number("CACHELEDGER_RETENTION_DAYS")
USE_I18N = False

# Address and security

SECRET_KEY = env.text("CACHELEDGER_SECRET_KEY") or HOME.secret_key()
DEBUG = False

GIVEN_BASE_URL = env.origin("CACHELEDGER_BASE_URL")
BASE_URL = GIVEN_BASE_URL or HOME.last_address()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", urlsplit(BASE_URL).hostname]
CSRF_TRUSTED_ORIGINS = [BASE_URL]
CSRF_FAILURE_VIEW = "dashboard.submissions.returning.csrf_failure"

BEHIND_TLS_PROXY = BASE_URL.startswith("https:")
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if BEHIND_TLS_PROXY else None
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = BEHIND_TLS_PROXY
SECURE_SSL_HOST = urlsplit(BASE_URL).netloc
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if BEHIND_TLS_PROXY else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = BEHIND_TLS_PROXY
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'"
)

DATA_UPLOAD_MAX_MEMORY_SIZE = limits.FORM_BYTES

# Browsers share cookies between ports, so the demo and other local programs need names apart.
SESSION_COOKIE_NAME = "cacheledger_demo_session" if DEMO else "cacheledger_session"
AUTH_USER_MODEL = "site.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "/"

OIDC_ISSUER = env.url("CACHELEDGER_OIDC_ISSUER")
OIDC_CLIENT_ID = env.text("CACHELEDGER_OIDC_CLIENT_ID", needed=bool(OIDC_ISSUER))
OIDC_CLIENT_SECRET = env.text("CACHELEDGER_OIDC_CLIENT_SECRET", needed=bool(OIDC_ISSUER))
OIDC_GROUPS_CLAIM = env.text("CACHELEDGER_OIDC_GROUPS_CLAIM") or "groups"

# Database and jobs

EMBEDDED_DATABASE = not env.text("DATABASE_URL")
DATABASES = {"default": env.database(env.text("DATABASE_URL") or Postgres(HOME).url)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

EMBEDDED_BROKER = not env.text("CELERY_BROKER_URL")
CELERY_BROKER_URL = env.broker("CELERY_BROKER_URL") or Valkey(HOME).url
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BEAT_SCHEDULER = "dashboard.runtime.scheduling:Scheduler"
CELERY_IMPORTS = ["dashboard.runtime.scheduling"]  # Connects its signals, however a worker is started.
CELERY_TASK_DEFAULT_QUEUE = "default"
CELERY_TASK_ROUTES = ["dashboard.runtime.scheduling.route"]
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True  # Left unset, it logs a warning.
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 16  # A thread's acknowledgement can lag a second; the next task must not wait.
CELERY_DB_REUSE_MAX = 10_000  # Celery would otherwise reconnect for every task.

HEARTBEAT_URL = env.url("CACHELEDGER_HEARTBEAT_URL")

# The application

INSTALLED_APPS = [
    "dashboard.demo",
    "dashboard.runtime",
    "dashboard.pages",
    "dashboard.digests",
    "dashboard.finance",
    "dashboard.alerts",
    "dashboard.customers",
    "dashboard.budgets",
    "dashboard.fixes",
    "dashboard.diagnosis",
    "dashboard.links",
    "dashboard.reports",
    "dashboard.accounts",
    "dashboard.submissions",
    "ingest.billing.connections",
    "ingest.billing",
    "ingest.sources",
    "ingest.releases",
    "ingest.corrections",
    "ingest.rollups",
    "ingest.changes",
    "ingest.usage",
    "ingest.chains",
    "ingest.teams",
    "ingest.prices",
    "ingest.audit",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.staticfiles",
    "django.forms",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]

MIDDLEWARE = [
    "dashboard.pages.middleware.ApiShortcutMiddleware",
    "dashboard.pages.middleware.content_security_policy",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.gzip.GZipMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "dashboard.runtime.server.web.middleware.downloads_give_way",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "dashboard.accounts.middleware.bounded_uploads",
    "dashboard.accounts.middleware.RoleRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dashboard.submissions.middleware.OncePerFormMiddleware",
    "dashboard.submissions.returning.pages_for_actions",
    "dashboard.pages.middleware.BadQueryMiddleware",
]

WSGI_APPLICATION = "dashboard.site.wsgi.application"
ROOT_URLCONF = "dashboard.site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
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

# The address changes whenever a file does, so browsers may keep the files for good and nothing is collected.
STATICFILES_DIRS = [ASSETS_DIR / "static"]
STATIC_URL = f"/static/{env.fingerprint(ASSETS_DIR / 'static')}/"
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 365 * 24 * 3600

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["ingest.usage.auth.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["ingest.usage.auth.HasScope", "dashboard.accounts.team_limits.WithinTeams"],
    "DEFAULT_RENDERER_CLASSES": ["ingest.api.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "ingest.api.ContentNegotiation",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "ingest.api.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "CacheLedger",
    "DESCRIPTION": "Usage in, figures out. Money is a decimal string. Send a key as `Authorization: Bearer KEY`.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "(/api)?/v1",
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enums", "ingest.openapi.add_components"],
    "TAGS": [{"name": name} for name in ("events", "metrics", "releases", "alerts", "prices", "bills")],
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {
        "ConnectionKind": "ingest.billing.connections.views.KIND_NAMES",
        "DestinationKind": "dashboard.alerts.models.Destination.Kind",
    },
}

LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "filters": {"repeats": {"()": "dashboard.runtime.logs.WithoutRepeats"}},
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(processName)s %(name)s: %(message)s"},
        "json": {"()": "dashboard.runtime.logs.JsonFormatter"},
    },
    "handlers": {
        "null": {"class": "logging.NullHandler"},
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": env.choice("CACHELEDGER_LOG_FORMAT", "text", "json"),
            "filters": ["repeats"],
        },
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "dashboard": {"level": "INFO"},
        "ingest": {"level": "INFO"},
        # These would print the URLs of alert destinations, which are secrets.
        **{name: {"handlers": ["null"], "propagate": False} for name in ("apprise", "httpx", "httpcore", "urllib3")},
    },
}
