"""Greedy elimination, with each node's fill kept up to date as edges come and go."""

import numpy as np

from sepset_engine.arrays import Floats, Ints
from sepset_engine.jit import kernel
from sepset_engine.triangulation.cliques import NONE, ZERO, filled, grown

# The weighted heuristics come last. They differ from the others only if state counts differ.
FILL, FILL_PER_DEGREE, TABLE_SIZE, WEIGHTED_FILL, WEIGHTED_FILL_PER_DEGREE = HEURISTICS = range(5)

# Sums of logarithms that are equal on paper differ by less than this.
TOLERANCE = 1e-9


@kernel
def uniform(random: Ints) -> float:
    """The next number in [0, 1) from Knuth's linear congruential generator, whose state is `random[0]`."""
    random[0] = random[0] * 6364136223846793005 + 1442695040888963407
    return float((random[0] >> 32) & 0xFFFFFFFF) / 2.0**32


@kernel
def _edge_key(a: int, b: int) -> int:
    return (min(a, b) << 32) | max(a, b)


@kernel
def _slot(edges: Ints, key: int) -> int:
    """Where an edge is, or would go, in a hash set whose empty slots hold 0."""
    mask = len(edges) - 1
    slot = (((key + (key >> 32) * 40503) * -7046029254386353131) >> 34) & mask
    while (edges[slot] != key) & (edges[slot] != 0):
        slot = (slot + 1) & mask
    return slot


@kernel
def _rehashed(edges: Ints) -> Ints:
    larger = filled(4 * len(edges), ZERO)
    for i in range(len(edges)):
        if edges[i]:
            larger[_slot(larger, edges[i])] = edges[i]
    return larger


@kernel
def _sift(heap: Ints, places: Ints, scores: Floats, size: int, node: int, place: int) -> None:
    """Move a node from `place` to where its score belongs in a binary heap."""
    while place and scores[node] < scores[heap[(place - 1) >> 1]]:
        heap[place] = heap[(place - 1) >> 1]
        places[heap[place]] = place
        place = (place - 1) >> 1
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and scores[heap[child + 1]] < scores[heap[child]]:
            child += 1
        if scores[heap[child]] >= scores[node]:
            break
        heap[place] = heap[child]
        places[heap[place]] = place
        place = child
    heap[place], places[node] = node, place


@kernel
def _score(heuristic: int, fill: int, degree: int, log_size: float, jitter: float) -> float:
    """A node that needs no fill goes first, as it can do no harm. Ties go to the smaller table."""
    if fill == 0:
        return -1.0
    if heuristic == TABLE_SIZE:
        return log_size + 2.0 * jitter + 1e-3 * fill / (fill + 100.0)
    score = fill / degree if heuristic in (FILL_PER_DEGREE, WEIGHTED_FILL_PER_DEGREE) else float(fill)
    return score * (1.0 + jitter) + 1e-5 * log_size


@kernel
def eliminate(
    group_offsets: Ints,
    groups: Ints,
    log_states: Floats,
    pinned: int,
    heuristic: int,
    noise: float,
    random: Ints,
    log_bound: float,
    step_limit: int,
) -> tuple[Ints, int]:
    """An order for the nodes from `pinned` on, and the steps taken. The graph joins each group's members.

    Scores are raised at random by up to the share `noise`. The order is cut short if its total table size
    passes the bound, or the steps pass their limit.
    """
    count = len(log_states)
    weights = filled(count, ZERO + 1)
    log_sizes, scores = np.empty(count, np.float64), np.empty(count, np.float64)
    for node in range(count):
        log_sizes[node] = log_states[node]
        if heuristic >= WEIGHTED_FILL:
            # Capped, so that sums of products stay exact.
            weights[node] = int(np.exp(min(log_states[node], 7.0)) + 0.5)
    # `fill` sums the products of weights over the pairs of neighbours that are not joined.
    fill, degrees, weight_around = filled(count, ZERO), filled(count, ZERO), filled(count, ZERO)
    # Lists of neighbours move within the pool as they grow, and drop eliminated nodes when next read.
    starts, stops, ends = filled(count, ZERO), filled(count, ZERO), filled(count, ZERO)
    pool, pool_used = np.empty(32 * count + 8 * len(groups), np.int64), 0
    slots = 64
    while slots < 4 * len(groups):
        slots *= 2
    edges, edge_count = filled(slots, ZERO), 0
    gone, covered, is_stale = filled(count, ZERO), filled(count, ZERO), filled(count, ZERO + 1)
    heap, places, stale = filled(count, ZERO), filled(count, NONE), filled(count, ZERO)
    order, shared, members = filled(count - pinned, ZERO), filled(count, ZERO), filled(count, ZERO)
    for node in range(count):
        stale[node] = node
    stale_count, heap_size, done, total, steps = count, ZERO, 0, 0.0, 500 + 10 * count

    # Each turn joins a set of nodes: first the groups, then the neighbours of each node that goes.
    for turn in range(1 - len(group_offsets), count - pinned):
        size, node = 0, -1
        if turn < 0:
            group = turn + len(group_offsets) - 1
            for i in range(group_offsets[group], group_offsets[group + 1]):
                members[size] = groups[i]
                size += 1
        else:
            for i in range(stale_count):
                other = stale[i]
                is_stale[other] = 0
                if other >= pinned and not gone[other]:
                    jitter = noise * uniform(random)
                    scores[other] = _score(heuristic, fill[other], degrees[other], log_sizes[other], jitter)
                    if places[other] < 0:
                        places[other] = heap_size
                        heap_size += 1
                    _sift(heap, places, scores, heap_size, other, places[other])
            steps += 20 + 6 * stale_count
            node, stale_count, heap_size = heap[0], 0, heap_size - 1
            _sift(heap, places, scores, heap_size, heap[heap_size], ZERO)
            if not covered[node]:
                total += np.exp(log_sizes[node] - log_bound)
                if total > 1.0 + TOLERANCE:
                    break
            for i in range(starts[node], stops[node]):
                members[size] = pool[i]
                size += 1 - gone[pool[i]]

        for first in range(1, size):
            if steps > step_limit or (node >= 0 and fill[node] == 0):
                break
            steps += first
            for second in range(first):
                a, b = members[first], members[second]
                slot = _slot(edges, _edge_key(a, b))
                if edges[slot]:
                    continue
                if degrees[a] > degrees[b]:
                    a, b = b, a
                kept, shared_count, shared_weight = starts[a], 0, 0
                for i in range(starts[a], stops[a]):
                    pool[kept] = pool[i]
                    kept += 1 - gone[pool[i]]
                stops[a] = kept
                for i in range(starts[a], kept):
                    shared[shared_count] = pool[i]
                    shared_count += edges[_slot(edges, _edge_key(b, pool[i]))] != 0
                steps += 10 + degrees[a]
                for i in range(shared_count):
                    other = shared[i]
                    fill[other] -= weights[a] * weights[b]
                    shared_weight += weights[other]
                    if not is_stale[other]:
                        is_stale[other], stale[stale_count] = 1, other
                        stale_count += 1
                edges[slot] = _edge_key(a, b)
                edge_count += 1
                if 3 * edge_count > len(edges):
                    edges = _rehashed(edges)
                for _ in range(2):
                    fill[a] += weights[b] * (weight_around[a] - shared_weight)
                    weight_around[a] += weights[b]
                    log_sizes[a] += log_states[b]
                    degrees[a] += 1
                    if stops[a] == ends[a]:
                        length = stops[a] - starts[a]
                        if pool_used + 2 * length + 12 > len(pool):
                            pool = grown(pool, pool_used + 2 * length + 12)
                        for i in range(length):
                            pool[pool_used + i] = pool[starts[a] + i]
                        starts[a], stops[a] = pool_used, pool_used + length
                        pool_used += 2 * length + 12
                        ends[a] = pool_used
                    pool[stops[a]] = b
                    stops[a] += 1
                    a, b = b, a
        if steps > step_limit:
            break

        if node >= 0:
            order[done], gone[node] = node, 1
            done += 1
            for i in range(size):
                other = members[i]
                weight_around[other] -= weights[node]
                fill[other] -= weights[node] * (weight_around[other] + weights[other] - weight_around[node])
                log_sizes[other] -= log_states[node]
                degrees[other] -= 1
                if degrees[other] == size - 1:
                    covered[other] = 1
                if not is_stale[other]:
                    is_stale[other], stale[stale_count] = 1, other
                    stale_count += 1
    return order[:done], steps
