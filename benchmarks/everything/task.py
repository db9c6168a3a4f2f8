"""One job on files, and how to compare it with other programs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Task:
    """A peer is "module.function" in this package. `figure(task, result)` gives what each peer returns."""

    size: str
    kind: str
    arguments: list
    options: dict = field(default_factory=dict)
    peers: dict[str, str] = field(default_factory=dict)
    figure: Callable | None = None
    true_edges: set = field(default_factory=set)

    @property
    def folder(self):
        return Path(self.arguments[0]).parent
