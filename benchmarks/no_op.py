"""A bare Celery app: the floor for any job's round trip. Its Redis is in SEPSET_REDIS."""

import os

from celery import Celery

URL = os.environ["SEPSET_REDIS"].replace("unix://", "redis+socket://")
app = Celery(broker=URL, backend=URL)


@app.task(name="nothing")
def nothing():
    return None
