"""Seeded small integer problems, on grids tight enough that ties are the rule."""

import random
from fractions import Fraction

COSTS = [None, None, None, Fraction(1, 1000), Fraction(1, 4), 1, 1, 10, 10**4]


def small_problem(seed):
    """Rows, labels and C. The kinds take turns, so that each gets a fifth of the seeds."""
    rng = random.Random(seed)
    kind = ["plain", "duplicates", "collinear", "both classes", "wide"][seed % 5]
    n = rng.randint(2, 5 if kind == "wide" else 10)
    d = rng.randint(n + 1, 8) if kind == "wide" else rng.randint(1, 3)
    reach = rng.choice([1, 2, 5])

    def row():
        return [rng.randint(-reach, reach) for _ in range(d)]

    X = [row() for _ in range(n)]
    if kind == "collinear":
        start, step = row(), row()
        on_line = [[s + t * v for s, v in zip(start, step, strict=True)] for t in range(-2, 3)]
        X[1:] = rng.choices(on_line, k=n - 1)
    # Labels from a rule give separable problems, which random labels seldom do.
    rule, by_rule = row(), rng.random() < 0.6
    y = [
        (1 if sum(map(int.__mul__, rule, x)) > 0 else -1) if by_rule else rng.choice([-1, 1])
        for x in X
    ]
    if len(set(y)) == 1:
        y[0] *= -1
    if kind == "duplicates":
        copies = rng.choices(range(n), k=3)
        X, y = X + [X[i] for i in copies], y + [y[i] for i in copies]
    if kind == "both classes":
        X, y = [*X, X[0]], [*y, -y[0]]
    return X, y, rng.choice(COSTS)
