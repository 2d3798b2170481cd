"""Problems that can be solved on paper, with their answers. Negative rows come first."""

from dataclasses import dataclass, field

XOR = ([(1, 1), (-1, -1)], [(1, -1), (-1, 1)])


@dataclass
class Example:
    negative: list
    positive: list
    # By attribute. Fractions are text, as they are in JSON.
    answer: dict
    options: dict = field(default_factory=dict)

    @property
    def X(self):
        return self.negative + self.positive

    @property
    def y(self):
        return [-1] * len(self.negative) + [1] * len(self.positive)

    @property
    def typed(self):
        rows = [row if isinstance(row, tuple) else (row,) for row in self.X]
        points = [f"({','.join(map(str, row))})" for row in rows]
        return ", ".join(f"{'+' if y > 0 else '-'}{p}" for y, p in zip(self.y, points, strict=True))


def answer(w, b, alpha=None, **more):
    return {"w": w.split(), "b": b, **({"alpha": alpha.split()} if alpha else {}), **more}


EXAMPLES = {
    "four points on an axis": Example(
        [(-1, 0), (-2, 0)],
        [(1, 0), (2, 0)],
        answer("1 0", "0", "1/2 0 1/2 0", margin_squared="1", support=[0, 2]),
    ),
    "two points": Example(
        [(-1, 1)], [(2, 0)], answer("3/5 -1/5", "-1/5", "1/5 1/5", margin_squared="5/2")
    ),
    "four points on a diagonal": Example(
        [(0, 0), (-1, -1)],
        [(2, 2), (3, 3)],
        answer("1/2 1/2", "-1", "1/4 0 1/4 0", margin_squared="2", support=[0, 2],
               signed_margins=["1", "2", "1", "2"]),
    ),
    "exclusive or, quadratic kernel": Example(
        *XOR,
        answer("0 -1 0 0 0 0", "0", "1/8 1/8 1/8 1/8"),
        {"kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1},
    ),
    "exclusive or, soft margin": Example(
        *XOR, answer("0 0", "0", "1 1 1 1", b_interval=["-1", "1"], margin_squared=None), {"C": 1}
    ),
    "b is an interval": Example(
        [-1],
        [1],
        answer("1/2", "0", "1/4 1/4", b_interval=["-1/2", "1/2"], primal_objective="3/8"),
        {"C": "1/4"},
    ),
    "alpha is not unique": Example(
        [(-1, 1), (-1, -1)], [(1, 1), (1, -1)], answer("1 0", "0", "1/4 1/4 1/4 1/4")
    ),
    "on the margin with no weight": Example(
        [(0, 0)], [(2, 0), (2, 5)], answer("1 0", "-1", "1/2 1/2 0", support=[0, 1, 2])
    ),
    "decimals": Example([0.1], [0.3], answer("10", "-2")),
    "three support vectors": Example([(0, 0)], [(2, 0), (0, 1)], answer("1 2", "-1", "5/2 1/2 2")),
    "horizontal": Example([(1, 0)], [(1, 2)], answer("0 1", "-1")),
    "through the origin": Example(
        [(1, 0)], [(1, 2)], answer("-1 1", "0", "3/2 1/2"), {"fit_intercept": False}
    ),
    "lifted to a parabola": Example(
        [1], [0, 3], answer("-3 1", "1", "5 13/3 2/3"), {"feature_map": "x, x^2"}
    ),
    "overlapping": Example(
        [0, 3],
        [2, 4, 6],
        answer("1/2", "-1", "3/8 1 1 3/8 0", slacks=["0", "3/2", "1", "0", "0"],
               primal_objective="21/8", dual_objective="21/8"),
        {"C": 1},
    ),
    "a narrow gap": Example([0, 3], [4, 5], answer("2", "-7")),
}  # fmt: skip
