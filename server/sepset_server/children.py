"""Processes that `serve` starts, restarts and ends."""

import logging
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

logger = logging.getLogger(__name__)


class Child:
    """In a process group of its own, so that Ctrl-C reaches only `serve`, which ends things in order."""

    def __init__(
        self, name: str, command: Sequence[str], patience: float, environment: Mapping[str, str] | None = None
    ) -> None:
        self._name = name
        self._command = command
        self._environment = {**os.environ, **(environment or {})}
        self.patience = patience

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(self.patience)
        self._kill_group()

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def keep_running(self) -> None:
        if not self.running:
            logger.warning(
                "%s ended with status %s, and is started again", self._name, self._process.returncode
            )
            self._kill_group()
            self._start()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            self._command, env=self._environment, stdin=subprocess.DEVNULL, start_new_session=True
        )

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
