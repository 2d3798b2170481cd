"""Choosing each problem's working set, and finding which rows can still violate."""

from typing import NamedTuple

import numpy as np

from widemargin.compute.jit import compiled, inner
from widemargin.compute.pool import take, take_next
from widemargin.core.arrays import Array
from widemargin.core.dual import Variables


class Survey(NamedTuple):
    """What `survey` keeps up to date. A variable's number is layer · slots + slot."""

    # (problems, groups) the extremes of the ascent.
    top: Array
    bottom: Array
    # (problems, capacity) each working set, and (problems,) its size.
    chosen: Array
    counts: Array
    # (slots,) whether a slot can still violate, and (problems,) how many can.
    active: Array
    active_counts: Array
    # (variables,) all false between calls.
    taken: Array


def empty_survey(problems: int, groups: int, capacity: int, layers: int, slots: int) -> Survey:
    return Survey(
        np.full((problems, groups), -np.inf),
        np.full((problems, groups), np.inf),
        np.empty((problems, capacity), np.int64),
        np.zeros(problems, np.int64),
        np.zeros(slots, np.bool_),
        np.zeros(problems, np.int64),
        np.zeros(layers * slots, np.bool_),
    )


# Variables are dealt into this many buckets for each one wanted, and only a bucket's best can be
# chosen. That misses a few of the worst violators, but unlike a heap or a sort it vectorises.
BUCKETS_EACH = 8
_BISECTIONS = 16


@compiled
def survey(
    ticket: Array,
    thread: int,
    problems: Array,
    bounds: Array,
    variables: Variables,
    score: Array,
    found: Survey,
    all_keys: Array,
    all_items: Array,
) -> None:
    """The working set is the last one's free variables, then the worst violators at both ends."""
    keys, items = all_keys[thread], all_items[thread]
    layers, slots = variables.beta.shape
    groups = found.top.shape[1]
    task = take(ticket, thread)
    while task >= 0:
        p = problems[task]
        first, end = bounds[p], bounds[p + 1]
        chosen, active = found.chosen[p], found.active[first:end]
        for k in range(len(active)):
            active[k] = False
        count = _keep_free(variables, chosen, found.counts[p], found.taken, items)
        wanted, whole = (len(chosen) - count) // (2 * groups), layers * len(active) <= len(chosen)
        size = BUCKETS_EACH * wanted if BUCKETS_EACH * wanted < len(active) else len(active)
        for group in range(groups):
            for k in range(2 * size):
                keys[k] = -np.inf
            for layer in range(layers):
                for start in range(first, end, size):
                    scores = score[start : start + size if start + size < end else end]
                    _deal(variables, layer, start, scores, group, keys, items, size)
            high = low = -np.inf
            for k in range(size):
                high = keys[k] if keys[k] > high else high
                low = keys[size + k] if keys[size + k] > low else low
            found.top[p, group], found.bottom[p, group] = high, -low
            for side in range(0 if whole else 2):
                limits = (high, -low) if side == 0 else (low, -high)
                buckets = keys[side * size : (side + 1) * size], items[side * size :]
                count = _choose(*buckets, *limits, chosen[: count + wanted], count, found.taken)
            _mark_active(variables, first, score[first:end], group, high, -low, active)
        for k in range(count):
            found.taken[chosen[k]] = False
        if whole:
            count = 0
            for layer in range(layers):
                for slot in range(first, end):
                    chosen[count] = layer * slots + slot
                    count += 1
        found.counts[p], count = count, 0
        for k in range(len(active)):
            count += active[k]
        found.active_counts[p] = count
        task = take_next(ticket, thread)


@inner
def _window(variables: Variables, layer: int, first: int) -> tuple[Array, ...]:
    beta, lower, upper, target, group = variables
    return (
        beta[layer][first:],
        lower[layer][first:],
        upper[layer][first:],
        target[layer][first:],
        group[layer][first:],
    )


@inner
def _keep_free(variables: Variables, chosen: Array, count: int, taken: Array, spare: Array) -> int:
    """Keep the newest free variables, up to half the set, so that rounds do not undo each other."""
    beta, lower, upper = variables.beta.flat, variables.lower.flat, variables.upper.flat
    kept = 0
    for k in range(count - 1, -1, -1):
        v = chosen[k]
        if 2 * kept < len(chosen) and beta[v] > lower[v] and beta[v] < upper[v]:
            spare[kept] = v
            taken[v] = True
            kept += 1
    for k in range(kept):
        chosen[k] = spare[kept - 1 - k]
    return kept


@inner
def _deal(
    variables: Variables,
    layer: int,
    first: int,
    scores: Array,
    group: int,
    keys: Array,
    items: Array,
    size: int,
) -> None:
    """Offer one variable to each bucket. The first `size` keep ascents, and the rest descents."""
    beta, lower, upper, target, member = _window(variables, layer, first)
    base = layer * variables.beta.shape[1] + first
    for side in range(2):
        bound, sign = (upper, 1.0) if side == 0 else (lower, -1.0)
        best, owner = keys[side * size :], items[side * size :]
        for k in range(len(scores)):
            key, held, holder = sign * (target[k] - scores[k]), best[k], owner[k]
            better = (key > held) & (beta[k] != bound[k]) & (member[k] == group)
            best[k] = key if better else held
            owner[k] = holder + better * (base + k - holder)


@inner
def _choose(
    keys: Array, items: Array, most: float, least: float, chosen: Array, count: int, taken: Array
) -> int:
    """Fill the rest of `chosen` with the items of greatest key, of those above `least`."""
    if not most > least:
        return count
    room, above, below = len(chosen) - count, most, least
    for _ in range(_BISECTIONS):
        middle, passing = 0.5 * (above + below), 0
        for k in range(len(keys)):
            passing += keys[k] > middle
        above, below = (above, middle) if passing > room else (middle, below)
    # The very best goes first, so that a round always makes progress. Ties fill what is left.
    for low, high in ((most, np.inf), (above, most), (below, above)):
        for k in range(len(keys)):
            if (
                (keys[k] >= low) & (keys[k] < high)
                and keys[k] > least
                and count < len(chosen)
                and not taken[items[k]]
            ):
                taken[items[k]] = True
                chosen[count] = items[k]
                count += 1
    return count


@inner
def _mark_active(
    variables: Variables,
    first: int,
    scores: Array,
    group: int,
    high: float,
    low: float,
    active: Array,
) -> None:
    """A slot is active if one of its variables could be half of a violating pair."""
    for layer in range(len(variables.beta)):
        beta, lower, upper, target, member = _window(variables, layer, first)
        for k in range(len(active)):
            ascent = target[k] - scores[k]
            rises = (beta[k] < upper[k]) & (ascent >= low)
            falls = (beta[k] > lower[k]) & (ascent <= high)
            active[k] |= (rises | falls) & (member[k] == group)
