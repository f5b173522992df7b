import os
import ssl
from typing import Any

from celery import Celery
from django.conf import settings


def _redis() -> dict[str, Any]:
    # Left alone, kombu accepts any certificate. Options in the URL, such as ssl_ca_certs, replace these.
    tls = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    # With late acks, or without remote control, a worker does not survive a restart of Redis.
    return {
        "broker_url": settings.REDIS_URL,
        "broker_use_ssl": settings.REDIS_URL.lower().startswith("rediss:") and tls,
        "broker_transport_options": {"socket_connect_timeout": 2, "socket_timeout": 10},
        "worker_pool": "prefork",
        "worker_disable_prefetch": True,
    }


def _embedded() -> dict[str, Any]:
    folder = settings.HOME / "broker"
    folder.mkdir(exist_ok=True)
    return {
        "broker_url": "filesystem://localhost",
        "broker_transport": "etlapp.broker:Transport",
        "broker_transport_options": {"data_folder_in": str(folder), "data_folder_out": str(folder)},
        "worker_pool": "threads",
        "worker_enable_remote_control": False,
    }


# They are another application's, and Celery would put them above Loadlight's own settings.
for _name in (
    "BROKER_URL",
    "BROKER_READ_URL",
    "BROKER_WRITE_URL",
    "RESULT_BACKEND",
    "CONFIG_MODULE",
    "LOADER",
):
    os.environ.pop(f"CELERY_{_name}", None)

app = Celery("loadlight", include=["etlapp.admin.worker"])
app.conf.update(
    _redis() if settings.REDIS_URL else _embedded(),
    CELERY_DB_REUSE_MAX=1000,  # Tasks to a connection. Celery would open a new one for each.
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_default_queue="loadlight",
    task_ignore_result=True,
    worker_hijack_root_logger=False,
)
