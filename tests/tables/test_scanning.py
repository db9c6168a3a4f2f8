"""The kernels agree with Python's own `csv` and `float`."""

import csv
import struct
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sepset_engine.control import Control
from sepset_worker.tables.cells import Labels, Sheet
from sepset_worker.tables.options import ReadOptions
from sepset_worker.tables.rows import Dialect
from sepset_worker.tables.scanning import IRREGULAR, PADDING, split_rows
from sepset_worker.tables.text_batch import NEVER, TextBatch
from tests.tables.samples import cells, read, source

SHEET = Sheet(source(""), ReadOptions(), Control())


def as_numbers(texts):
    """None if they are left to the slower reading."""
    [piece] = TextBatch.of_cells(texts, 1).read([0], [0], SHEET)
    return None if isinstance(piece, Labels) else piece.tolist()


@pytest.mark.parametrize("form", ["{!r}", "{:.3f}", "{:+.15g}", "{:.17g}", "{:.18e}", "{:.30E}", "{:.40f}"])
def test_numbers_are_rounded_as_python_rounds_them(form):
    random = np.random.default_rng(0)
    reach = 12 if form.endswith("f}") else 200
    numbers = random.normal(size=20_000) * 10.0 ** random.integers(-reach, reach, 20_000)
    texts = [form.format(number) for number in numbers.tolist() if not 1e15 < abs(number) < 1e25]
    assert as_numbers(texts) == list(map(float, texts))


@given(st.floats(1e-30, 1e30), st.integers(15, 45))
def test_a_number_about_halfway_between_two_floats_is_never_misread(number, digits):
    text = f"{(Decimal(number) + Decimal(np.nextafter(number, np.inf))) / 2:.{digits}e}"
    assert as_numbers([text]) in (None, [float(text)])
    assert cells(read(f"a\n{text}\n" + "".join(f"{row}.5\n" for row in range(30))).table.columns[0])[
        0
    ] == float(text)


@settings(max_examples=300)
@given(st.text("0019+-.eE x", min_size=2, max_size=8))
def test_only_numbers_are_read_as_numbers(text):
    if (numbers := as_numbers([text])) and text.strip() not in ("", ".", "..", "-", "--"):
        assert struct.pack("d", *numbers) == struct.pack("d", float(text))


@given(
    st.lists(st.tuples(st.sampled_from(["", "x" * 7, "x" * 15]), st.text("ab\0é", max_size=3)), min_size=1)
)
def test_spellings_that_differ_late_stay_apart(parts):
    texts = list(map("".join, parts))
    [labels] = TextBatch.of_cells(texts, 1).read([0], [NEVER], SHEET)
    assert [labels.spellings[code] for code in labels.codes] == texts
    assert labels.counts == list(map(texts.count, labels.spellings))


@settings(max_examples=300)
@given(st.lists(st.sampled_from([",", '"', '"', " ", "a", "b" * 30, ',"c\nd"']), max_size=12).map("".join))
def test_a_row_is_split_as_the_csv_module_splits_it(rest):
    text = f"x,{rest}\n"
    [expected, *others] = csv.reader(text.splitlines(keepends=True), skipinitialspace=True)
    content, width = text.encode() + bytes(PADDING), len(expected)
    bounds, lines = np.empty(2 * len(content), np.int32), np.empty(text.count("\n"), np.int32)
    rows = split_rows(np.frombuffer(content, np.uint8), ord(","), width, False, bounds, lines)
    if rows == IRREGULAR:
        assert others or "\n" in "".join(expected)
    else:
        assert rows == 1 + len(others)
        batch = TextBatch(content, bounds, bounds[1:], 1, width + 1, is_quoted=True)
        columns = batch.read(range(width), [NEVER] * width, SHEET)
        assert [column.spellings[0].strip() for column in columns] == list(map(str.strip, expected))


@given(st.text("a \t\n").map("{}\n".format).map(str.encode))
def test_aligned_text_becomes_single_spaced(content):
    expected = b"\n".join(b" ".join(line.split()) for line in content.split(b"\n"))
    assert Dialect(" ", aligned=True).single_spaced(content) == expected
