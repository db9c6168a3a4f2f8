"""The result of `separation`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

from sepset.results.result import Listing, Result
from sepset.v1.separation_pb2 import SeparationPart

if TYPE_CHECKING:
    import pyarrow as pa

    from sepset.job import Job

_NAMES_SHOWN = 50


@dataclass
class Separation(Result):
    """`path` is a shortest open path from `a` to `b`, and None if they are `separated`.

    `arrows` has "→" or "←" for each step of the path, or "–" in an undirected graph.
    If `given` is None, `separator` is a smallest set that would separate them, or None if no set would.
    Without `b` there is only `blanket`, the Markov blanket of `a`.
    """

    a: list[str]
    b: list[str]
    given: list[str] | None
    directed: bool
    separated: bool | None
    path: list[str] | None
    arrows: list[str] | None
    separator: list[str] | None
    blanket: list[str] | None

    @classmethod
    def assemble(cls, parts: Iterator[SeparationPart], job: "Job[Any]") -> Self:
        return next(cls.unpack(parts))

    @classmethod
    def unpack(cls, parts: Iterator[SeparationPart]) -> Iterator[Self]:
        """The answer comes in one piece."""
        summary = next(parts).summary
        lists: defaultdict[str, list[str]] = defaultdict(list)
        is_child: list[bool] = []
        for part in parts:
            role = str(part.WhichOneof("part"))
            lists[role] += getattr(part, role).names
            is_child += part.path.is_child
        path, has_b = lists["path"], summary.HasField("separated")
        arrows = ["→" if down else "←" for down in is_child[1:]] or ["–"] * (len(path) - 1)
        yield cls(
            a=lists["a"],
            b=lists["b"],
            given=lists["given"] if has_b and not summary.HasField("separable") else None,
            directed=summary.directed,
            separated=summary.separated if has_b else None,
            path=path or None,
            arrows=arrows or None,
            separator=lists["separator"] if summary.separable else None,
            blanket=None if has_b else lists["blanket"],
        )

    def fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def summary(self) -> list[str | Listing]:
        if self.blanket is not None:
            return [f"The Markov blanket of {_set(self.a)} is {_set(self.blanket)}."]
        verdict = ("" if self.separated else "not ") + ("d-separated" if self.directed else "separated")
        kind = "" if self.directed else " in this undirected graph"
        known = _set(self.given or [], "nothing")
        lines: list[str | Listing] = [
            f"{_set(self.a)} and {_set(self.b)} are {verdict}{kind}, given {known}."
        ]
        if self.path and self.arrows:
            steps = [f"{arrow} {node}" for arrow, node in zip(self.arrows, self.path[1:], strict=True)]
            lines.append(f"An open path: {' '.join(_shortened([self.path[0], *steps]))}")
        if self.given is None and self.separator is None:
            lines.append("No set of other nodes separates them.")
        elif self.separator:
            lines.append(f"A smallest separator: {_set(self.separator)}")
        return lines

    def to_arrow(self) -> "pa.Table":
        """A row for each node of the question and of the answer, with its role."""
        import pyarrow as pa

        roles = ("a", "b", "given", "path", "separator", "blanket")
        rows = [{"role": role, "node": node} for role in roles for node in getattr(self, role) or ()]
        return pa.Table.from_pylist(rows)


def _set(names: list[str], if_empty: str = "empty") -> str:
    if len(names) < 2:
        return names[0] if names else if_empty
    return f"{{{', '.join(_shortened(names))}}}"


def _shortened(texts: list[str]) -> list[str]:
    if len(texts) <= _NAMES_SHOWN:
        return texts
    return [*texts[: _NAMES_SHOWN - 1], f"({len(texts) - _NAMES_SHOWN:,} more)", texts[-1]]
