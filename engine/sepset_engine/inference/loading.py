"""Kernels that multiply tables into the cliques."""

import math

from sepset_engine.arrays import Floats
from sepset_engine.inference.block_kernels import multiply, rescale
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
def absorb(layout: Layout, links: Links, tables: Floats, logs: bool, entries: Entries) -> None:
    """Write the product of each clique's linked tables."""
    end = entries.first[0] = 0
    for clique in range(len(layout.parents)):
        first = layout.first_block[clique]
        for block in range(first, layout.first_block[clique + 1]):
            codes, values = entries.codes[end:], entries.values[end:]
            full = layout.low_codes[layout.first_low[clique] : layout.first_low[clique + 1]]
            count = len(full)
            for entry in range(count):
                codes[entry] = full[entry]
                values[entry] = 0.0 if logs else 1.0
            for link in range(links.first[clique], links.first[clique + 1]):
                count = multiply(
                    codes[:count], values, links, link, block - first, tables, logs, codes, values
                )
            end += count
            entries.first[block + 1] = end
