"""A hinge at a tiny C, where every multiplier is at a bound, bar one that holds the intercept.

w is then so short that the slacks hardly depend on it. Giving the full cost to each term with a
loss, and reading the slacks again, reaches the optimum in a step or two.
"""

import numpy as np

from widemargin.solvers.intercept import best_intercept
from widemargin.solvers.linear.budget import Budget
from widemargin.solvers.linear.problem import Evidence, Point, Problem

# Σ c |x|² bounds how far any multipliers can move a slack. Above this, they seldom settle so.
_MOST_REACH = 10
# A step costs three passes over the rows. It must cut the gap by this factor to earn another.
_MOST_STEPS, _GAIN = 4, 0.2


def saturated(problem: Problem, aim: float, budget: Budget) -> Evidence | None:
    """A point whose gap is at most `aim`, if the problem is of this kind."""
    form, (_, sign, target, cost) = problem.form, problem.terms
    if form.squared or cost.sum() * problem.design.typical_length > _MOST_REACH:
        return None
    alpha, before = problem.balanced(cost * (target > 0)), 1.0
    for _ in range(_MOST_STEPS):
        if budget.spent:
            break
        w = problem.pull(alpha)
        w[-1] *= 0.0 if form.free_intercept else form.intercept_scaling**2
        slack = problem.slack(w)
        if form.free_intercept:
            w[-1] = best_intercept(sign * slack, cost, cost[sign > 0].sum())
            slack -= sign * w[-1]
        alpha = cost * (slack > 0)
        if form.free_intercept:
            k = np.abs(slack).argmin()
            alpha[k] = min(max(alpha[k] - sign[k] * (alpha @ sign), 0.0), cost[k])
        evidence = problem.certify(Point(w, alpha), slack)
        budget.count(evidence.gap)
        if evidence.gap <= aim:
            return evidence
        if not evidence.gap < _GAIN * before:
            break
        before = evidence.gap
    return None
