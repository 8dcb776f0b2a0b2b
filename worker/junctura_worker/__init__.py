"""The Celery worker: it claims tasks, and runs each in a process that it can end."""
