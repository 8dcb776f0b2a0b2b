"""The Celery app, for Celery's own tools: `celery -A junctura_worker.app inspect active`."""

from junctura.services.site import Site, load_settings

app = Site(load_settings(None)).broker.celery
