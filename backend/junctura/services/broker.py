"""The Celery app. Its one message says "there may be work"; the database says what."""

import json
import logging
from pathlib import Path
from queue import Empty
from typing import Any

import sqlalchemy as sql
from celery import Celery
from kombu.exceptions import OperationalError
from kombu.transport import sqlalchemy as sql_transport

WAKE_TASK = "junctura.wake"

log = logging.getLogger(__name__)


class _SqliteChannel(sql_transport.Channel):
    def _engine_from_config(self) -> sql.Engine:
        file = self.connection.client.transport_options["file"]
        engine = sql.create_engine(sql.URL.create("sqlite", database=file))
        # A lost message is sent again, so none need wait for the disk.
        sql.event.listen(engine, "connect", lambda c, _: c.execute("PRAGMA synchronous = OFF"))
        return engine

    def _open(self) -> Any:
        # kombu keeps one engine for each host name.
        self.connection.client.hostname = self.connection.client.transport_options["file"]
        return super()._open()

    def _get(self, queue: str, timeout: Any = None) -> Any:
        """Takes a message out. kombu's own would lock the file for every look, and keep it."""
        waiting = self._query_all(queue).order_by(self.message_cls.id)
        try:
            message = waiting.with_entities(self.message_cls.id, self.message_cls.payload).first()
            if message and self._query_all(queue).filter_by(id=message.id).delete():
                return json.loads(message.payload)
            raise Empty
        finally:
            self.session.commit()


class SqliteTransport(sql_transport.Transport):
    Channel = _SqliteChannel
    polling_interval = 0.04


def make_celery(broker_url: str | None, data_dir: Path) -> Celery:
    celery = Celery("junctura", set_as_current=False)
    celery.conf.update(
        task_default_queue="junctura",
        task_ignore_result=True,
        # With late acknowledgement, Redis would deliver a long job twice.
        task_acks_late=False,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    if broker_url:
        # Not `broker_url`, which another app's CELERY_BROKER_URL would override.
        celery.conf.broker_read_url = celery.conf.broker_write_url = broker_url
        celery.conf.broker_transport_options = {"socket_connect_timeout": 1, "socket_timeout": 5}
    else:
        celery.conf.broker_transport = f"{__name__}:SqliteTransport"
        celery.conf.broker_transport_options = {"file": str(data_dir / "queue.sqlite")}
    return celery


def is_broker_reachable(celery: Celery) -> bool:
    try:
        with celery.connection_for_write(connect_timeout=1) as connection:
            connection.ensure_connection(max_retries=0)
    except OperationalError:
        return False
    return True


def wake_worker(celery: Celery) -> None:
    """Call it after the commit. If the broker is away, workers find the task a little later."""
    try:
        with celery.connection_for_write(connect_timeout=1) as connection:
            connection.ensure_connection(max_retries=0)
            celery.send_task(WAKE_TASK, connection=connection, ignore_result=True)
    # The task is stored by now, so no failure here may look like a refusal.
    except Exception as error:
        log.warning("The broker cannot be reached", extra={"cause": str(error)})
