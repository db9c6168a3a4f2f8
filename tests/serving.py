"""Real servers for tests: `sepset serve`, with its Redis and Celery workers, on loopback."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import sepset

SEPSET = str(Path(sys.executable).with_name("sepset"))


class Server:
    def __init__(self, data, *options, port=0, env=None):
        self.data = data
        command = [SEPSET, "serve", "--data", data, "--listen", f"127.0.0.1:{port}", *options]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env={**os.environ, **(env or {})}
        )
        self.port = int(re.search(r":(\d+)", self.process.stdout.readline())[1])
        self.address = f"127.0.0.1:{self.port}"
        self.token = (data / "admin.token").read_text().strip()

    def connect(self, token=None, **options):
        return sepset.connect(self.address, token or self.token, **options)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)
        self.process.stdout.close()
