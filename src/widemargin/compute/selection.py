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
    task = take(ticket)
    while task >= 0:
        p = problems[task]
        first, end = bounds[p], bounds[p + 1]
        chosen, active = found.chosen[p], found.active[first:end]
        for k in range(len(active)):
            active[k] = False
        count = _keep_free(variables, chosen, found.counts[p], found.taken, items)
        size = (len(chosen) - count) // (2 * groups)
        for group in range(groups):
            for k in range(2 * size):
                keys[k] = -np.inf
            rising, falling = keys[:size], keys[size : 2 * size]
            high, low = -np.inf, np.inf
            for layer in range(layers):
                beta, lower, upper, target, member = _window(variables, layer, first)
                scores, base = score[first:end], layer * slots + first
                for k in range(len(scores)):
                    ascent, ours = target[k] - scores[k], member[k] == group
                    rise = ascent + _MASKS[np.uint8(ours & (beta[k] < upper[k]))]
                    fall = ascent - _MASKS[np.uint8(ours & (beta[k] > lower[k]))]
                    high = rise if rise > high else high
                    low = fall if fall < low else low
                    if rise > rising[0] and not found.taken[base + k]:
                        _replace_least(rising, items, rise, base + k)
                    if -fall > falling[0] and not found.taken[base + k]:
                        _replace_least(falling, items[size:], -fall, base + k)
            found.top[p, group], found.bottom[p, group] = high, low
            for k in range(2 * size):
                if keys[k] > (low if k < size else -high) and not found.taken[items[k]]:
                    found.taken[items[k]] = True
                    chosen[count] = items[k]
                    count += 1
            _mark_active(variables, first, score[first:end], group, high, low, active)
        for k in range(count):
            found.taken[chosen[k]] = False
        if layers * (end - first) <= len(chosen):
            count = 0
            for layer in range(layers):
                for slot in range(first, end):
                    chosen[count] = layer * slots + slot
                    count += 1
        found.counts[p], count = count, 0
        for k in range(len(active)):
            count += active[k]
        found.active_counts[p] = count
        task = take_next(ticket)


# Looking a mask up avoids a branch that the order of the labels would make unpredictable.
_MASKS = np.array([-np.inf, 0.0])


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
def _replace_least(keys: Array, items: Array, key: float, item: int) -> None:
    """`keys` is a heap with its least first, and items[k] goes with keys[k]."""
    hole, child = np.uint64(0), np.uint64(1)
    one, size = np.uint64(1), np.uint64(len(keys))
    while child < size:
        if child + one < size:
            child += np.uint64(keys[child + one] < keys[child])
        if keys[child] >= key:
            break
        keys[hole], items[hole] = keys[child], items[child]
        hole, child = child, child + child + one
    keys[hole], items[hole] = key, item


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
