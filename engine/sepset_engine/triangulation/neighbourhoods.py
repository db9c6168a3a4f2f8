"""Each node's neighbours as a sparse set of bits, so that 64 are compared at once, even around a hub.

Bit i of word w stands for node 64 w + i. Words that are not zero are rows of one hash table, and those of a
node are linked in a list.
"""

import numpy as np

from sepset_engine.arrays import Ints
from sepset_engine.jit import kernel
from sepset_engine.triangulation.cliques import inner

KEY, BITS, NEXT = range(3)
WORD_IN_KEY = (1 << 32) - 1


@kernel
def empty_table(node_count: int, word_count: int) -> Ints:
    """With room to add that many words, and as many again."""
    size = 16
    while size < 2 * word_count or size < 2 * node_count:
        size *= 2
    table = np.empty((size, 3), np.int64)
    for slot in range(size):
        table[slot, KEY] = table[slot, BITS] = 0
    return table


@inner
def key_of(node: int, word: int) -> int:
    return ((node + 1) << 32) | word


@inner
def slot_of(table: Ints, stride: int, node: int, word: int) -> int:
    """Where a word is, or would go.

    Each node starts from a run of `stride` slots. If all its words fit there, none ever collide.
    """
    key, mask = key_of(node, word), len(table) - 1
    slot = (node * stride + word) & mask
    while (table[slot, KEY] != key) & (table[slot, KEY] != 0):
        slot = (slot + (((key + node * 40503) * -7046029254386353131) >> 34 | 1)) & mask
    return slot


@kernel
def rebuilt(table: Ints, heads: Ints, left: Ints, room: int) -> tuple[Ints, int]:
    """A table of the words among the nodes `left`, with `room` for more, and the number of those words."""
    count = len(heads)
    used = 0
    for node in range(count):
        slot = heads[node]
        while slot >= 0:
            used += table[slot, BITS] & left[table[slot, KEY] & WORD_IN_KEY] != 0
            slot = table[slot, NEXT]
    fresh = empty_table(count, used + room)
    for node in range(count):
        old, heads[node] = heads[node], -1
        while old >= 0:
            word = table[old, KEY] & WORD_IN_KEY
            if table[old, BITS] & left[word]:
                slot = slot_of(fresh, len(fresh) // count, node, word)
                fresh[slot, KEY], fresh[slot, BITS] = table[old, KEY], table[old, BITS]
                fresh[slot, NEXT], heads[node] = heads[node], slot
            old = table[old, NEXT]
    return fresh, used
