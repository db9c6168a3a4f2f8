# mypy: warn-return-any=False
"""Kernels that split text into cells, and read each column of them as numbers or as codes.

Arrow's CSV reader takes several times as long, most of all on wide tables, and cannot tell which line a row
came from. Indices are unsigned here, which spares numba a test at each access.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, uint8, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from sepset_engine.arrays import Codes, Floats
from sepset_engine.jit import kernel

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int32]
Words = NDArray[np.uint64]

TAB, NEWLINE, SPACE, QUOTE, PLUS, MINUS, ZERO, LOWER_E, UPPER_E = b'\t\n "+-0eE'
NO_BYTE = 256
IRREGULAR = -1
MAX_CELL_BYTES = 1 << 17  # of one that has several lines, as in the `csv` module
WORD = 8
PADDING = 64  # zeros after the text, since it is read many bytes at a time

_MASKS = np.array([(1 << 8 * size) - 1 for size in range(WORD + 1)], np.uint64)
_MAX_EXPONENT = 250
# Each power of ten, as the nearest float and what that misses.
_POWERS = np.array(
    [
        (float(power), float(power - Fraction(float(power))))
        for power in (Fraction(10) ** exponent for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1))
    ]
)

inlined = kernel(_nrt=False, forceinline=True)


@kernel(_nrt=False)
def split_rows(
    content: Bytes, delimiter: int, width: int, keeps_empty: bool, bounds: Offsets, lines: Offsets
) -> int:
    """The number of rows, or IRREGULAR unless each is blank or has `width` cells, with no quote left open.

    Each row fills `width` + 1 of `bounds`, with the places just before it and just after each cell, and one
    of `lines`. Rows of empty cells are dropped, unless `keeps_empty`.
    """
    rows = line = first = breaks = 0
    at, closed, is_inside = 1, -2, False
    bounds[0] = -1
    for stretch in range(0, len(content) - PADDING, PADDING):
        marks = (
            _places(content, stretch, delimiter)
            | _places(content, stretch, NEWLINE)
            | _places(content, stretch, QUOTE)
        )
        while marks:
            position = stretch + int64(trailing_zeros(marks))
            marks &= marks - uint64(1)
            byte = content[uint64(position)]
            if byte == QUOTE:
                if is_inside:
                    closed, is_inside = position, False
                    # Over several lines, this could be the next cell's quote after one that was left open.
                    after = content[uint64(position + 1)]
                    if breaks and after != delimiter and after != NEWLINE and after != QUOTE:
                        return IRREGULAR
                else:  # one in the middle of a cell is text, as in 5'11"
                    before = position - 1
                    while before > bounds[uint64(at - 1)] and content[uint64(before)] == SPACE:
                        before -= 1
                    is_inside = before == bounds[uint64(at - 1)] or closed == position - 1
            elif not is_inside:
                bounds[uint64(at)] = position
                at += 1
            if byte == NEWLINE and is_inside:
                breaks += 1
                if position - bounds[at - 1] > MAX_CELL_BYTES:
                    return IRREGULAR
            elif byte == NEWLINE:
                cells = at - first - 1
                is_case = keeps_empty and (cells > 1 or width == 1)
                if is_case or not _is_blank(content, bounds[first] + 1, position, delimiter):
                    if cells < width or not _is_blank(content, bounds[first + width], position, delimiter):
                        return IRREGULAR
                    lines[rows] = line
                    rows += 1
                    first += width + 1
                bounds[first] = position
                at = first + 1
                line, breaks = line + breaks + 1, 0
    return IRREGULAR if is_inside else rows


@intrinsic  # type: ignore[untyped-decorator]
def _places(_: Any, content: Any, start: Any, byte: Any) -> Any:
    """A bit for each of 64 bytes that is this one. LLVM does not find these vector instructions itself."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), PADDING)
        data = context.make_array(content)(context, builder, arguments[0]).data
        place = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        wanted = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(wanted, wanted, ir.VectorType(ir.IntType(32), PADDING)(None))
        return builder.bitcast(
            builder.icmp_unsigned("==", builder.load(place, align=1), wanted), ir.IntType(64)
        )

    return uint64(content, int64, uint8), generate


@inlined
def _is_blank(content: Bytes, start: int, end: int, delimiter: int) -> bool:
    for at in range(uint64(start), uint64(end)):
        byte = content[at]
        if byte != delimiter and byte != SPACE and byte != TAB and byte != QUOTE:
            return False
    return True


@kernel(_nrt=False)
def recode(new_codes: Codes, codes: Offsets, recoded: Codes) -> None:
    for row in range(len(codes)):
        recoded[row] = new_codes[uint64(codes[row])]


@kernel(_nrt=False)
def read_columns(
    content: Bytes,
    words: Words,
    befores: Offsets,
    ends: Offsets,
    stride: int,
    positions: Offsets,
    patience: Offsets,
    nulls: Bytes,
    mark: int,
    quote: int,
    multiplier: np.uint64,
    slots: Offsets,
    numbers: Floats,
    codes: Offsets,
    spellings: Offsets,
    runs: Offsets,
) -> None:
    """A column's cell lies between `befores` and `ends`, at row * `stride` + the column's position.

    `words` are the eight bytes from each place in `content`. A column with more spellings than its `patience`
    fills the next row of `numbers`, if it has only plain numbers and `nulls`. Any other fills the next row
    of `codes`, and lists the start, size and count of its `spellings`. `runs` says where that list starts
    and ends, or ends at 0 for numbers. `slots` is a hash table, all -1, and `multiplier` is odd.
    """
    rows = codes.shape[1]
    numeric = listed = 0
    for column in range(len(positions)):
        first, position = listed, positions[column]
        found = codes[column - numeric]
        runs[column, 0] = first
        for row in range(rows):
            cell = uint64(row * stride + position)
            start = befores[cell] + 1
            size = ends[cell] - start
            slot = _slot(words, start, size, multiplier, slots, spellings, first)
            if slots[slot] < first:
                if listed - first == patience[column] and _read_numbers(
                    content, befores, ends, stride, position, nulls, mark, quote, numbers[numeric]
                ):
                    runs[column, 1] = 0
                    numeric += 1
                    break
                spellings[listed, 0], spellings[listed, 1], spellings[listed, 2] = start, size, 0
                slots[slot] = listed
                listed += 1
                runs[column, 1] = listed
            entry = slots[slot]
            spellings[uint64(entry), 2] += 1
            found[uint64(row)] = entry - first


@inlined
def _slot(
    words: Words, start: int, size: int, multiplier: np.uint64, slots: Offsets, spellings: Offsets, first: int
) -> np.uint64:
    """Where the hash table has this spelling, or room for it. What lies before `first` counts as room."""
    head = _word(words, start, size)
    digest = (head + uint64(size)) * multiplier
    for done in range(WORD, size, WORD):
        digest = (digest ^ digest >> uint64(32) ^ _word(words, start + done, size - done)) * multiplier
    slot = digest >> uint64(32)
    while True:
        slot &= uint64(len(slots) - 1)
        entry = slots[slot]
        if entry < first:
            return slot
        other = int64(spellings[uint64(entry), 0])
        if spellings[uint64(entry), 1] == size and _word(words, other, size) == head:
            done = WORD
            while done < size and _word(words, other + done, size - done) == _word(
                words, start + done, size - done
            ):
                done += WORD
            if done >= size:
                return slot
        slot += uint64(1)


@inlined
def _word(words: Words, start: int, size: int) -> np.uint64:
    return words[uint64(start)] & _MASKS[uint64(min(size, WORD))]


@kernel(_nrt=False)
def _read_numbers(
    content: Bytes,
    befores: Offsets,
    ends: Offsets,
    stride: int,
    position: int,
    nulls: Bytes,
    mark: int,
    quote: int,
    numbers: Floats,
) -> bool:
    for row in range(len(numbers)):
        cell = uint64(row * stride + position)
        start, end = befores[cell] + 1, int64(ends[cell])
        while start < end and content[uint64(start)] == SPACE:
            start += 1
        while start < end and content[uint64(end - 1)] == SPACE:
            end -= 1
        if start + 1 < end and content[uint64(start)] == quote and content[uint64(end - 1)] == quote:
            start, end = start + 1, end - 1
        numbers[row] = number = _number(content, start, end, mark)
        if number != number and not _is_null(content, start, end, nulls):
            return False
    return True


@inlined
def _is_null(content: Bytes, start: int, end: int, nulls: Bytes) -> bool:
    """Each of `nulls` follows a byte that gives its size."""
    at = 0
    while at < len(nulls):
        size = int64(nulls[at])
        if size == end - start:
            same = 0
            while same < size and nulls[at + 1 + same] == content[start + same]:
                same += 1
            if same == size:
                return True
        at += size + 1
    return False


@inlined
def _number(content: Bytes, start: int, end: int, mark: int) -> float:
    """What `float` gives for digits with a sign, mark and exponent. NaN for anything else, or if in doubt."""
    sign = content[uint64(start)]
    start += (sign == MINUS) | (sign == PLUS)
    leading, rest, unit = uint64(0), 0.0, 1.0
    exponent, point, at = 0, -1, start
    while at < end:
        digit = uint64(content[uint64(at)] - ZERO)
        if digit >= uint64(10):
            if content[uint64(at)] != mark or point >= 0:
                break
            point = at
        elif leading < uint64(10**18):
            leading = leading * uint64(10) + digit
        else:
            unit /= 10
            rest += digit * unit
            exponent += 1
        at += 1
    if at - start <= (point >= 0):
        return np.nan
    if point >= 0:
        exponent -= at - point - 1
    if at < end:
        if content[at] != LOWER_E and content[at] != UPPER_E:
            return np.nan
        direction = content[at + 1]
        at += 1 + ((direction == MINUS) | (direction == PLUS))
        if not 0 < end - at < 5:
            return np.nan
        stated = 0
        for place in range(at, end):
            if not ZERO <= content[place] < ZERO + 10:
                return np.nan
            stated = 10 * stated + content[place] - ZERO
        exponent += -stated if direction == MINUS else stated
    return _scaled(leading, rest, exponent) * (1 - 2 * (sign == MINUS))


@inlined
def _scaled(leading: np.uint64, rest: float, exponent: int) -> float:
    """(leading + rest) * 10^exponent to the nearest float, or NaN if two are about as near."""
    high = float(leading)
    if -22 <= exponent <= 0 and (leading < uint64(1 << 53) or (exponent == 0 and rest == 0)):
        return high / _POWERS[uint64(_MAX_EXPONENT - exponent), 0]  # only one step rounds
    if abs(exponent) > _MAX_EXPONENT:
        return np.nan
    low = int64(leading - uint64(high)) + rest
    power, power_low = _POWERS[_MAX_EXPONENT + exponent, 0], _POWERS[_MAX_EXPONENT + exponent, 1]
    product = high * power
    a, b = _upper_half(high), _upper_half(power)
    error = a * b - product + a * (power - b) + (high - a) * b + (high - a) * (power - b)  # Dekker's, exact
    error += high * power_low + low * power
    doubt = product * 2.0**-95
    nearest = product + (error + doubt)
    return nearest if nearest == product + (error - doubt) else np.nan


@inlined
def _upper_half(number: float) -> float:
    spread = number * (2.0**27 + 1)
    return spread - (spread - number)
