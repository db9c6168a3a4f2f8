"""What one upload or job may use."""

from dataclasses import dataclass, field

import psutil


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 8 << 30
    columns: int = 200_000
    job_memory: int = field(default_factory=lambda: psutil.virtual_memory().total // 2)
