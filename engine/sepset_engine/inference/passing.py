"""Message passing: collect towards the roots, then distribute marginals or trace back the mode.

Hugin's scheme (Jensen, Lauritzen and Olesen, 1990), over non-zero entries that agree with the evidence.
A table's span bounds the size of the logarithm of any non-zero value in it. Spans add under products, so
they tell when messages must be rescaled, and when even that could not keep a product within a float64.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset_engine.arrays import Codes, Floats, Ints
from sepset_engine.inference.block_kernels import fill, inlined, marginalise, multiply, rescale, select
from sepset_engine.inference.layout import Entries, Layout, Links
from sepset_engine.jit import kernel

# Short of float64's 708 by the 23 that summing 2 ** 32 entries can add, and by room for a row's weight.
WIDEST_SPAN = 640.0


class Forest(NamedTuple):
    """Loaded cliques. Table c of both sets of links is the separator above clique c."""

    layout: Layout
    to_parents: Links
    to_children: Links
    entries: Entries
    spans: Floats
    logs: bool


class Workspace(NamedTuple):
    """What one thread writes. `products` keeps the way up for the way down, if it has room for all blocks.

    Blocks are written last to first, so block b's run from `first[b + 1]` up to `first[b]`.
    """

    upward: Floats
    downward: Floats
    scales: Floats
    spans: Floats
    products: Entries


@inlined
def _observed_bits(layout: Layout, clique: int, case: Codes) -> tuple[int, int, int]:
    """The mask of the clique's observed variables, their states under it, and the mask of the low bits."""
    mask = pattern = 0
    for member in range(layout.first_member[clique], layout.first_member[clique + 1]):
        state = np.int64(case[np.uint64(layout.members[member])])
        known = layout.masks[member] & ~(state >> 63)
        mask |= known
        pattern |= (state << layout.shifts[member]) & known
    last = layout.first_outer[clique] - 1
    return mask, pattern, layout.masks[last] | ((1 << layout.shifts[last]) - 1)


@inlined
def _product(
    forest: Forest, work: Workspace, clique: int, block: int, bits: tuple[int, int, int], at: int
) -> int:
    """Put a block's entries, times the children's messages, at `at` in the products. Gives their number."""
    mask, pattern, low = bits
    if (forest.layout.block_codes[block] ^ pattern) & mask & ~low:
        return 0
    entries, links = forest.entries, forest.to_children
    start = entries.first[block]
    count: int = entries.first[block + 1] - start
    codes, values = entries.codes[start:], entries.values[start:]
    new_codes, new_values = work.products.codes[at:], work.products.values[at:]
    if mask & low or links.first[clique] == links.first[clique + 1]:
        count = select(codes[:count], values, mask & low, pattern & low, new_codes, new_values)
        codes, values = new_codes, new_values
    within = block - forest.layout.first_block[clique]
    for link in range(links.first[clique], links.first[clique + 1]):
        if count == 0:
            break
        count = multiply(
            codes[:count], values, links, link, within, work.upward, forest.logs, new_codes, new_values
        )
        codes, values = new_codes, new_values
    return count


@inlined
def _make_room(forest: Forest, work: Workspace, clique: int) -> float:
    """Rescale the children's messages if their product needs it. Gives the log of what was divided out."""
    links = forest.to_children
    span, log_scale = forest.spans[clique], 0.0
    for link in range(links.first[clique], links.first[clique + 1]):
        span += work.spans[links.tables[link]]
    if span > WIDEST_SPAN:
        span = forest.spans[clique]
        for link in range(links.first[clique], links.first[clique + 1]):
            child = links.tables[link]
            scale, child_span = rescale(work.upward[links.offsets[child] : links.offsets[child + 1]])
            work.scales[child] = scale
            log_scale += math.log(scale)
            span += child_span
    work.spans[clique] = span
    return log_scale


@inlined
def _collect(forest: Forest, work: Workspace, case: Codes, maxima: bool) -> float:
    """Send every message up. Gives the log of the sum or maximum, or NaN if that takes logarithms."""
    layout, links, products = forest.layout, forest.to_parents, work.products
    keep = len(products.first) > 0
    log_z, end = 0.0, 0
    fill(work.upward, -np.inf if forest.logs else 0.0)
    fill(work.scales, 1.0)
    for clique in range(len(layout.parents) - 1, -1, -1):
        if not forest.logs:
            log_z += _make_room(forest, work, clique)
            if work.spans[clique] > WIDEST_SPAN:
                return np.nan
        bits = _observed_bits(layout, clique, case)
        first, total = layout.first_block[clique], 0
        for block in range(layout.first_block[clique + 1] - 1, first - 1, -1):
            count = _product(forest, work, clique, block, bits, end)
            if count:
                codes, values = products.codes[end : end + count], products.values[end : end + count]
                marginalise(codes, values, links, clique, block - first, work.upward, forest.logs, maxima)
                total += count
            if keep:
                products.first[block + 1] = end
                end += count
                products.first[block] = end
        if total == 0:
            return -np.inf
        work.spans[clique] += _log_bound(total)
        if layout.parents[clique] < 0:
            root = work.upward[links.offsets[clique]]
            log_z += root if forest.logs else math.log(root)
    return log_z


@inlined
def _log_bound(count: int) -> float:
    """At least log(count), without the cost of a logarithm."""
    return 7.0 if count <= 1024 else 23.0


@inlined
def _divide(downward: Floats, upward: Floats, scale: float, logs: bool) -> None:
    """Turn a separator's marginal into the message down, by taking out the message that came up."""
    if logs:
        for place in range(len(downward)):
            downward[place] = math.log(downward[place]) - upward[place] if downward[place] > 0 else -np.inf
    else:
        for place in range(len(downward)):
            downward[place] = downward[place] / (upward[place] * scale) if downward[place] > 0 else 0.0


@inlined
def _distribute(
    forest: Forest, work: Workspace, case: Codes, weight: float, wanted: Links, marginals: Floats
) -> None:
    """Send messages down as far as anything is wanted, adding `weight` times each marginal."""
    layout, above, below, products = forest.layout, forest.to_parents, forest.to_children, work.products
    kept = len(products.first) > 0
    fill(work.downward, 0.0)
    for clique in range(len(layout.parents)):
        if not wanted.below[clique]:
            continue
        start, stop = above.offsets[clique], above.offsets[clique + 1]
        if layout.parents[clique] < 0:
            work.downward[start] = weight
        _divide(work.downward[start:stop], work.upward[start:stop], work.scales[clique], forest.logs)
        bits = (0, 0, 0) if kept else _observed_bits(layout, clique, case)
        first = layout.first_block[clique]
        for block in range(first, layout.first_block[clique + 1]):
            at = products.first[block + 1] if kept else 0
            count = products.first[block] - at if kept else _product(forest, work, clique, block, bits, at)
            if count == 0:
                continue
            codes, values, within = products.codes[at:], products.values[at:], block - first
            count = multiply(
                codes[:count], values, above, clique, within, work.downward, forest.logs, codes, values
            )
            codes, values = codes[:count], values[:count]
            if forest.logs:
                for entry in range(count):
                    values[entry] = math.exp(values[entry])
            for link in range(below.first[clique], below.first[clique + 1]):
                if wanted.below[below.tables[link]]:
                    marginalise(codes, values, below, link, within, work.downward, False, False)
            for link in range(wanted.first[clique], wanted.first[clique + 1]):
                marginalise(codes, values, wanted, link, within, marginals, False, False)


@inlined
def _trace_back(forest: Forest, work: Workspace, case: Codes) -> None:
    """Complete the case: each clique takes its best entry, given all that is settled as evidence."""
    layout = forest.layout
    for clique in range(len(layout.parents)):
        bits = _observed_bits(layout, clique, case)
        best, code = -np.inf, 0
        for block in range(layout.first_block[clique], layout.first_block[clique + 1]):
            for entry in range(_product(forest, work, clique, block, bits, 0)):
                if work.products.values[entry] > best:
                    best = work.products.values[entry]
                    code = layout.block_codes[block] | work.products.codes[entry]
        for member in range(layout.first_member[clique], layout.first_member[clique + 1]):
            case[layout.members[member]] = (code & layout.masks[member]) >> layout.shifts[member]


@kernel(_nrt=False)
def propagate(
    forest: Forest,
    work: Workspace,
    cases: Codes,
    rows: Ints,
    weights: Floats,
    maxima: bool,
    wanted: Links,
    marginals: Floats,
    log_z: Floats,
) -> None:
    """Find `log_z` for the given rows of `cases`. Nothing else is done for a row where it is not finite.

    With `maxima`, the row is completed in place. Otherwise its wanted marginals, times its weight, are added
    to its own row of `marginals`, or to the only one.
    """
    for row in rows:
        log_z[row] = _collect(forest, work, cases[row], maxima)
        if not math.isfinite(log_z[row]):
            continue
        if maxima:
            _trace_back(forest, work, cases[row])
        elif len(wanted.tables):
            _distribute(
                forest, work, cases[row], weights[row], wanted, marginals[min(row, len(marginals) - 1)]
            )
