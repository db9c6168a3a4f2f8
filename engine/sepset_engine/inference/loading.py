"""Kernels that multiply tables into the cliques."""

import math

from sepset_engine.arrays import Floats
from sepset_engine.inference.block_kernels import multiply, rescale, select
from sepset_engine.inference.layout import Entries, Layout, Links
from sepset_engine.jit import kernel


@kernel(_nrt=False)
def rescale_tables(links: Links, tables: Floats, spans: Floats) -> float:
    """Bring each table's largest value to 1 and add its span to its clique's. Gives the log of the scale."""
    log_scale = 0.0
    for clique in range(len(spans)):
        for link in range(links.first[clique], links.first[clique + 1]):
            table = links.tables[link]
            scale, span = rescale(tables[links.offsets[table] : links.offsets[table + 1]])
            log_scale += math.log(scale)
            spans[clique] += span
    return log_scale


@kernel(_nrt=False)
def absorb(
    layout: Layout, links: Links, tables: Floats, logs: bool, stack: Entries, entries: Entries
) -> None:
    """Write the product of each clique's linked tables.

    From block to block only the faster variables change. So `stack` holds, for each depth, a block of the
    product of the links down to that depth, and only the depths that have changed are multiplied again.
    """
    room = len(stack.codes) // len(stack.first)
    end = entries.first[0] = 0
    for clique in range(len(layout.parents)):
        first, stop = layout.first_block[clique], layout.first_member[clique + 1]
        deepest = stop - layout.first_outer[clique]
        full = layout.low_codes[layout.first_low[clique] : layout.first_low[clique + 1]]
        for block in range(first, layout.first_block[clique + 1]):
            changed = layout.block_codes[block] ^ layout.block_codes[max(first, block - 1)]
            count = len(full)
            for depth in range(deepest + 1):
                if block > first and (depth == 0 or changed >> layout.shifts[stop - depth] == 0):
                    continue
                codes = entries.codes[end:] if depth == deepest else stack.codes[depth * room :]
                values = entries.values[end:] if depth == deepest else stack.values[depth * room :]
                if depth == 0:
                    for entry in range(count):
                        codes[entry] = full[entry]
                        values[entry] = 0.0 if logs else 1.0
                else:
                    count, above = stack.first[depth - 1], (depth - 1) * room
                    select(stack.codes[above : above + count], stack.values[above:], 0, 0, codes, values)
                for link in range(links.first[clique], links.first[clique + 1]):
                    if links.depths[link] == depth:
                        count = multiply(
                            codes[:count], values, links, link, block - first, tables, logs, codes, values
                        )
                stack.first[depth] = count
            end += count
            entries.first[block + 1] = end
