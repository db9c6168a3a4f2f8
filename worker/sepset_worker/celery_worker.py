"""Starts the Celery worker."""

import multiprocessing
import secrets
import socket
from importlib import import_module

from celery import signals

from sepset_store.limits import Limits
from sepset_store.store import Store
from sepset_store.wakeups import TASK
from sepset_worker.slot import Slot


def run_worker(store: Store, limits: Limits, slots: int, threads: int) -> None:
    # Imported before the fork, so that every process shares them and their threads can be budgeted.
    for module in ("scipy.linalg", "sepset_worker.handlers.estimate"):
        import_module(module)
    name = f"{socket.gethostname()}-{secrets.token_hex(4)}"
    slot = Slot(store, limits, name, slots, threads)
    draining = multiprocessing.RawValue("b", False)

    @store.celery.task(name=TASK)
    def take_next() -> None:
        while not draining.value and slot.take_next():
            pass

    @signals.worker_shutting_down.connect
    def drain(**details: object) -> None:
        draining.value = True

    store.celery.worker_main(
        [
            "--quiet",
            "worker",
            f"--hostname={name}",
            f"--concurrency={slots + 1}",
            "--without-gossip",
            "--without-mingle",
            "--without-heartbeat",
        ]
    )
