"""Giving each shard its part of a batch of kernel problems, and of a feasible start."""

import numpy as np
from distributed import Future

from widemargin.compute.cluster.level import Level, outlook
from widemargin.compute.cluster.lines import Lines, Prepared
from widemargin.core.arrays import Array
from widemargin.core.builders import build, share_start
from widemargin.core.dual import Batch, bounds_of
from widemargin.core.formulation import Formulation
from widemargin.solvers.cluster.state import ClusterState, Team
from widemargin.training.kernel.fit import slot_targets


def start(
    team: Team, shards: list[Future], form: Formulation, parts: Array, totals: Array, counts: Array
) -> ClusterState:
    """The shards are `Prepared`. `totals` and `counts` have each class's weight and rows."""
    # A start depends only on these totals, so one row can stand for each class.
    summary = Batch.of_segments(np.arange(len(totals)), np.arange(len(totals) + 1), parts)
    weight = totals[summary.rows]
    dual = build(form, summary, slot_targets(form, summary, np.zeros(len(totals))), weight)
    room = team.room(
        team.cache_values, counts[np.unique(parts)].sum(), counts[parts].sum(axis=1).max()
    )
    problems = {"form": form, "parts": parts, "n_classes": len(totals), "room": room}
    stage = team.crew.step(
        _first_level, outlook, shards, **problems, rates=dual.variables.beta / weight
    )
    state = ClusterState(team, stage, parts.shape[1], room)
    if dual.variables.beta.any():
        state.score_start()
    return state


def _first_level(
    data: Prepared, form: Formulation, parts: Array, n_classes: int, room: int, rates: Array
) -> Level:
    """A classifier's y is the number of each row's class."""
    shard, rows = data.shard, data.shard.weight.nonzero()[0]
    classes = shard.y[rows] if form.classifies else np.zeros(len(rows), np.int64)
    # No problem may be empty, so each class starts with a stand-in that has no weight.
    classes, rows = (
        np.append(np.arange(n_classes), classes),
        np.append(np.full(n_classes, -1), rows),
    )
    rows = rows[classes.argsort(kind="stable")]
    batch = Batch.of_segments(rows.clip(0), bounds_of(np.bincount(classes)), parts)
    weight = shard.weight[batch.rows]
    weight[batch.part_bounds[:-1]] = 0.0
    dual = build(form, batch, slot_targets(form, batch, shard.y), weight)
    share_start(dual, weight, rates)
    slots = np.arange(len(weight))
    return Level(
        data, dual.variables, batch, dual.groups, slots, batch, np.zeros(len(slots)), Lines(room)
    )
