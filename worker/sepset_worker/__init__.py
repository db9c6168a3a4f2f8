"""Runs jobs: one handler per kind, on Celery or in the calling process."""
