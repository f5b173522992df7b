from typing import Any

from celery import Celery
from django.conf import settings


def _redis() -> dict[str, Any]:
    # With late acks, or without remote control, a worker does not survive a restart of Redis.
    return {
        "broker_url": settings.REDIS_URL,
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


app = Celery("loadlight", include=["etlapp.loads.tasks"])
app.conf.update(
    _redis() if settings.REDIS_URL else _embedded(),
    CELERY_DB_REUSE_MAX=1000,  # Tasks to a connection. Celery would open a new one for each.
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_default_queue="loadlight",
    task_ignore_result=True,
    worker_hijack_root_logger=False,
)
