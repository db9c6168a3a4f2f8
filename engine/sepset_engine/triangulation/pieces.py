"""Improves a junction tree by triangulating connected pieces of it again."""

import numpy as np

from sepset_engine.arrays import Floats, Ints
from sepset_engine.jit import kernel
from sepset_engine.triangulation.cliques import NONE, ZERO, filled
from sepset_engine.triangulation.greedy import HEURISTICS, eliminate, uniform

_HEURISTIC_COUNT = len(HEURISTICS)


@kernel
def _grow_piece(
    seed: int,
    size: int,
    parents: Ints,
    first_child: Ints,
    siblings: Ints,
    log_sizes: Floats,
    owners: Ints,
    random: Ints,
    piece: Ints,
) -> tuple[int, int]:
    """Claim up to `size` free cliques around a seed, favouring heavy ones.

    They start `piece`. Returns their number, and the topmost of them.
    """
    piece[0], taken, found, top = seed, 0, 1, seed
    while taken < size and taken < found:
        pick = taken + int(uniform(random) * (found - taken))
        for _ in range(2):
            rival = taken + int(uniform(random) * (found - taken))
            if log_sizes[piece[rival]] > log_sizes[piece[pick]]:
                pick = rival
        clique = piece[pick]
        piece[pick], piece[taken] = piece[taken], clique
        owners[clique], top = seed, min(top, clique)
        taken += 1
        if parents[clique] >= 0 and owners[parents[clique]] < 0:
            piece[found] = parents[clique]
            found += 1
        child = first_child[clique]
        while child >= 0:
            if owners[child] < 0:
                piece[found] = child
                found += 1
            child = siblings[child]
    return taken, top


@kernel
def retriangulate_pieces(
    starts: Ints,
    neighbours: Ints,
    log_states: Floats,
    offsets: Ints,
    members: Ints,
    parents: Ints,
    homes: Ints,
    log_sizes: Floats,
    log_total: float,
    reach: int,
    slack: float,
    noise: float,
    random: Ints,
    step_limit: int,
) -> tuple[Ints, int]:
    """An order whose total table size is at most exp(`slack`) times the tree's, and the steps taken.

    A piece has up to `reach` cliques. The separators around it are made complete, and the one above
    it goes last, so any order for the rest of its nodes fits between those of the cliques below and above.
    """
    count, cliques = len(homes), len(parents)
    first_child, siblings, owners = filled(cliques, NONE), filled(cliques, NONE), filled(cliques, NONE)
    # The nodes to eliminate at each clique, as linked lists.
    first_node, next_node = filled(cliques, NONE), filled(count, NONE)
    for node in range(count):
        next_node[node], first_node[homes[node]] = first_node[homes[node]], node
    shares, share = np.empty(cliques, np.float64), 0.0
    for clique in range(cliques):
        share += np.exp(0.7 * (log_sizes[clique] - log_total))
        shares[clique] = share
        if parents[clique] >= 0:
            siblings[clique], first_child[parents[clique]] = first_child[parents[clique]], clique
    piece, nodes, numbers = filled(cliques, NONE), filled(count, NONE), filled(count, NONE)
    groups = np.empty(2 * len(neighbours) + len(members), np.int64)
    group_offsets = np.empty(len(neighbours) + cliques + 1, np.int64)
    piece_states = np.empty(count, np.float64)
    steps = 2000 + 8 * len(members)

    for _ in range(2 + cliques // 30):
        target, seed, high = uniform(random) * share, ZERO, cliques - 1
        while seed < high:
            middle = (seed + high) >> 1
            seed, high = (middle + 1, high) if shares[middle] < target else (seed, middle)
        if owners[seed] >= 0 or steps > step_limit:
            continue
        size = int(4.0 * np.exp(uniform(random) * np.log(reach / 4.0)))
        size, top = _grow_piece(seed, size, parents, first_child, siblings, log_sizes, owners, random, piece)

        pinned = ZERO
        for i in range(offsets[top], offsets[top + 1]):
            if homes[members[i]] != top:
                nodes[pinned], groups[pinned] = members[i], pinned
                pinned += 1
        node_count, largest, total = pinned, 0.0, 0.0
        for i in range(size):
            largest = max(largest, log_sizes[piece[i]])
        for i in range(size):
            total += np.exp(log_sizes[piece[i]] - largest)
            node = first_node[piece[i]]
            while node >= 0:
                nodes[node_count] = node
                node_count += 1
                node = next_node[node]
        for number in range(node_count):
            numbers[nodes[number]], piece_states[number] = number, log_states[nodes[number]]

        group_offsets[0], group_offsets[1], group_count, used = 0, pinned, 1, pinned
        for i in range(size):
            child = first_child[piece[i]]
            while child >= 0:
                if owners[child] != seed:
                    for j in range(offsets[child], offsets[child + 1]):
                        if homes[members[j]] != child:
                            groups[used] = numbers[members[j]]
                            used += 1
                    group_count += 1
                    group_offsets[group_count] = used
                child = siblings[child]
        for number in range(pinned, node_count):
            for j in range(starts[nodes[number]], starts[nodes[number] + 1]):
                if 0 <= numbers[neighbours[j]] < number:
                    groups[used], groups[used + 1] = number, numbers[neighbours[j]]
                    used += 2
                    group_count += 1
                    group_offsets[group_count] = used
        for number in range(node_count):
            numbers[nodes[number]] = -1

        order, taken = eliminate(
            group_offsets[: group_count + 1],
            groups[:used],
            piece_states[:node_count],
            pinned,
            int(uniform(random) * _HEURISTIC_COUNT),
            noise * uniform(random) ** 3,
            random,
            largest + np.log(total) + slack,
            step_limit - steps,
        )
        steps += taken
        if len(order) == node_count - pinned:
            for i in range(size):
                first_node[piece[i]] = -1
            for i in range(len(order) - 1, -1, -1):
                next_node[nodes[order[i]]], first_node[top] = first_node[top], nodes[order[i]]

    order, done = np.empty(count, np.int64), 0
    for clique in range(cliques - 1, -1, -1):
        node = first_node[clique]
        while node >= 0:
            order[done] = node
            done += 1
            node = next_node[node]
    return order, steps
