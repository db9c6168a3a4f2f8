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
def absorb(layout: Layout, old: Entries, links: Links, tables: Floats, logs: bool, new: Entries) -> None:
    """Write the product of `old` and the linked tables to `new`.

    If `old` has no blocks, it stands for full tables, every block of which has `old.values`.
    """
    end = new.first[0] = 0
    for clique in range(len(layout.parents)):
        for block in range(layout.first_block[clique], layout.first_block[clique + 1]):
            if len(old.first):
                codes = old.codes[old.first[block] : old.first[block + 1]]
                values = old.values[old.first[block] :]
            else:
                codes = layout.low_codes[layout.first_low[clique] : layout.first_low[clique + 1]]
                values = old.values
            new_codes, new_values = new.codes[end:], new.values[end:]
            count = select(codes, values, 0, 0, new_codes, new_values)
            within = block - layout.first_block[clique]
            for link in range(links.first[clique], links.first[clique + 1]):
                codes = new_codes[:count]
                count = multiply(codes, new_values, links, link, within, tables, logs, new_codes, new_values)
            end += count
            new.first[block + 1] = end
