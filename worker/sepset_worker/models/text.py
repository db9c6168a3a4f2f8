"""The text of a model file, read piece by piece, with errors that give the line."""

import re
from typing import NoReturn

import numpy as np

from sepset_engine.arrays import Floats
from sepset_engine.errors import InvalidInputError

_SPACE = re.compile(r"\s*")


class LineError(Exception):
    """A fault on a line of a file. The reader adds the file's name."""

    def __init__(self, line: int, message: str, kind: type[InvalidInputError] = InvalidInputError) -> None:
        super().__init__(f"line {line}: {message}")
        self.kind = kind


class Scanner:
    """`comments` matches comments, and the quoted strings that may look like them."""

    def __init__(self, text: str, comments: re.Pattern[str]) -> None:
        self._text = comments.sub(_blanked, text)
        self._position = self._counted = 0
        self._line = 1
        self._skip_to(0)

    @property
    def line(self) -> int:
        """Of what comes next."""
        self._line += self._text.count("\n", self._counted, self._position)
        self._counted = self._position
        return self._line

    @property
    def ended(self) -> bool:
        return self._position == len(self._text)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._position):
            self._skip_to(match.end())
        return match

    def expect(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        return self.take(pattern) or self.refuse(what)

    def refuse(self, expected: str) -> NoReturn:
        found = self._text[self._position : self._position + 60].partition("\n")[0]
        raise LineError(
            self.line, f"Expected {expected}, but {f'found {found!r}' if found else 'the file ends'}."
        )

    def _skip_to(self, position: int) -> None:
        self._position = _SPACE.match(self._text, position).end()  # type: ignore[union-attr]


def parse_values(words: list[str]) -> tuple[Floats, int | None]:
    """The numbers, and the position of the first word that is not a finite, non-negative one."""
    try:
        values = np.fromiter(map(float, words), np.float64, len(words))
    except ValueError:
        values = np.fromiter(map(_number_or_nan, words), np.float64, len(words))
    usable = (values >= 0) & (values < np.inf)
    return values, None if usable.all() else int(np.argmin(usable))


def not_a_value(line: int, word: str) -> LineError:
    return LineError(line, f"Expected a number that is finite and not negative, but found {word[:60]!r}.")


def _blanked(match: re.Match[str]) -> str:
    return match[0] if match[0].startswith('"') else " " + "\n" * match[0].count("\n")


def _number_or_nan(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan
