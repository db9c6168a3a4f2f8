"""Names as they are drawn. Sizes are in pixels."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len

LINE_HEIGHT = 1.2
_CHARACTER_WIDTH = 0.62


def shortened(text: str, length: int = 40) -> str:
    """On one line, and cut in the middle, since long names often differ only at their ends."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def wrapped(text: str, width: int, after: str = "_ -") -> str:
    """Broken into lines, but only after one of the given characters."""
    lines = [""]
    for word in re.split(f"(?<=[{after}])", text):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(map(str.rstrip, lines))


def text_sizes(texts: Sequence[str], font_size: float) -> NDArray[np.float64]:
    """About the width and height of each text."""
    cells = [(max(map(cell_len, lines)), len(lines)) for lines in (text.split("\n") for text in texts)]
    return np.array(cells, np.float64).reshape(-1, 2) * [_CHARACTER_WIDTH, LINE_HEIGHT] * font_size


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
