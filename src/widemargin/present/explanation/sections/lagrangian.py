"""The working by Lagrange multipliers, from the constraints to the decision rule."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations_with_replacement

from widemargin.exact import notation
from widemargin.exact.notation import combination, number, subscript
from widemargin.exact.numbers import dot
from widemargin.exact.solution import ExactSolution
from widemargin.present.explanation.formats.document import (
    Block,
    Figure,
    Formulas,
    Heading,
    Line,
    Table,
    display,
    line,
    math,
    say,
)
from widemargin.present.explanation.sections import wording
from widemargin.present.explanation.sections.wording import alpha_name

# Rows written out one by one, and rows for which the dual's n² terms are.
MAX_WORKED_ROWS = 12
MAX_EXPANDED_ROWS = 5


def lagrangian_route(solution: ExactSolution) -> Iterator[Block]:
    working = _Working(solution)
    steps = [
        ("The constraints", working.constraints),
        ("The width", working.width),
        ("The Lagrangian", working.lagrangian),
        ("The dual", working.dual),
        ("Solving the dual", working.multipliers),
        ("Back to the boundary", working.boundary),
        ("Both objectives", working.objectives),
        ("The decision rule", working.rule),
    ]
    yield Heading("The working, by Lagrange multipliers")
    for k, (title, step) in enumerate(steps, 1):
        yield Heading(f"{k}. {title}", 2)
        yield from step()


class _Working:
    def __init__(self, solution: ExactSolution) -> None:
        self.solution, self.problem = solution, solution.problem
        self.space, self.soft = self.problem.space, self.problem.C is not None
        self.active = [i for i in solution.support if solution.alpha[i]]
        self.free = [i for i in solution.on_margin if 0 != solution.alpha[i] != self.problem.C]
        self.complete = len(self.problem.y) <= MAX_WORKED_ROWS
        choices = [range(len(self.problem.y)), self.active, solution.on_margin[:MAX_WORKED_ROWS]]
        self.rows: Sequence[int] = next(r for r in choices if len(r) <= MAX_WORKED_ROWS)
        self.x = wording.input_symbol(self.problem, "ᵢ")
        self.f = wording.decision_symbol(self.problem, "ᵢ")
        self.plus_b = " + b" * self.problem.fit_intercept

    def kernel(self, i: int, j: int) -> Fraction:
        return self.space.inner_product(self.problem.features[i], self.problem.features[j])

    def remark(self, row: int) -> Line:
        return line("row {}", self.problem.name(row))

    def constraints(self) -> Iterator[Block]:
        problem, noun = self.problem, wording.margin_noun(self.problem)
        if self.soft:
            yield say(
                "Each row must be on or beyond its own {}, or else pay for a slack $ξᵢ ≥ 0$. "
                "That is $yᵢ({}) ≥ 1 − ξᵢ$.",
                noun, self.f,
            )  # fmt: skip
        else:
            yield say(
                "Each row must be on or beyond its own {}. That is $yᵢ({}) ≥ 1$.", noun, self.f
            )
        if not self.rows:
            return
        if not self.complete:
            yield say("Of the {} rows, these {} are written out.", len(problem.y), len(self.rows))

        def constraint(i: int) -> str:
            pairs = enumerate(zip(problem.features[i], self.space.weights, strict=True), 1)
            terms = [
                notation.times_root(problem.y[i] * v, c, f"w{subscript(k)}") for k, (v, c) in pairs
            ]
            left = combination([*terms, (problem.y[i] * problem.fit_intercept, "b")])
            return f"{left} ≥ 1" + f" − ξ{subscript(i + 1)}" * self.soft

        yield Formulas([(constraint(i), self.remark(i)) for i in self.rows])

    def width(self) -> Iterator[Block]:
        solution, noun = self.solution, wording.margin_noun(self.problem)
        yield say(
            "Take a point $𝐱₊$ on the positive {} and $𝐱₋$ on the negative one. Then "
            "$𝐰·𝐱₊{} = 1$ and $𝐰·𝐱₋{} = −1$, and subtracting gives $(𝐱₊ − 𝐱₋)·𝐰 = 2$. The width "
            "is $𝐱₊ − 𝐱₋$ projected on the direction of $𝐰$:",
            noun, self.plus_b, self.plus_b,
        )  # fmt: skip
        yield display("(𝐱₊ − 𝐱₋)·𝐰/|𝐰| = 2/|𝐰|")
        cost = " + C Σᵢ ξᵢ" * self.soft
        yield say("A wide margin means a small $|𝐰|$, so minimise $½|𝐰|²{}$.", cost)
        if not solution.has_boundary:
            return
        (_, high), (_, low) = solution.width_points()
        gap = tuple(a - b for a, b in zip(high, low, strict=True))
        yield say(
            "At the optimum found below, $𝐱₊ = {}$ and $𝐱₋ = {}$ will do. Then $𝐱₊ − 𝐱₋ = {}$, its "
            "product with $𝐰$ is {}, and $|𝐰| = {}$, so the width is ${}$.",
            *map(self.space.written, (high, low, gap)),
            dot(gap, solution.w),
            notation.root(solution.norm_squared),
            notation.length(4 / solution.norm_squared),
        )
        yield Figure(solution, "working", "The width is x₊ − x₋ projected on the direction of w.")

    def lagrangian(self) -> Iterator[Block]:
        if self.soft:
            yield say(
                "Give each constraint a multiplier $αᵢ ≥ 0$, and each $ξᵢ ≥ 0$ one, $μᵢ ≥ 0$."
            )
            yield display(f"L = ½|𝐰|² + C Σᵢ ξᵢ − Σᵢ αᵢ[yᵢ({self.f}) − 1 + ξᵢ] − Σᵢ μᵢξᵢ")
        else:
            yield say("Give each constraint a multiplier $αᵢ ≥ 0$.")
            yield display(f"L = ½|𝐰|² − Σᵢ αᵢ[yᵢ({self.f}) − 1]")
        yield say("At the optimum, its derivatives are zero.")
        yield display(
            f"∂L/∂𝐰 = 𝐰 − Σᵢ αᵢyᵢ{self.x} = 0 ⇒ 𝐰 = Σᵢ αᵢyᵢ{self.x}",
            *["∂L/∂b = −Σᵢ αᵢyᵢ = 0 ⇒ Σᵢ αᵢyᵢ = 0"] * self.problem.fit_intercept,
            *["∂L/∂ξᵢ = C − αᵢ − μᵢ = 0 ⇒ αᵢ ≤ C"] * self.soft,
        )

    def dual(self) -> Iterator[Block]:
        problem, rows = self.problem, self.rows
        product = f"{self.x}·{wording.input_symbol(problem, 'ⱼ')}"
        yield say(
            "Put these back into $L$. The rows now appear only through the kernel matrix "
            "$Kᵢⱼ = {}$. The dual problem is to maximise",
            product,
        )
        yield display("W = Σᵢ αᵢ − ½ Σᵢ Σⱼ αᵢαⱼyᵢyⱼKᵢⱼ")
        bounds = f"0 ≤ αᵢ ≤ {notation.coordinate(problem.C)}" if problem.C else "αᵢ ≥ 0"
        balance = " and ${} = 0$" * problem.fit_intercept
        total = self.balance(rows, 0) if self.complete else "Σᵢ αᵢyᵢ"
        yield say("with ${}$" + balance + "." + " Here $K$ is:" * bool(rows), bounds, total)
        if rows:
            names = [line("{}", problem.name(i)) for i in rows]
            cells = [
                [name, *(math(self.kernel(i, j)) for j in rows)]
                for name, i in zip(names, rows, strict=True)
            ]
            yield Table([math("K"), *names], cells, "l" + "r" * len(rows))
        if len(problem.y) <= MAX_EXPANDED_ROWS:
            squares = [
                (-self.kernel(i, i) / 2, f"{alpha_name(i)}²")
                if i == j
                else (
                    -problem.y[i] * problem.y[j] * self.kernel(i, j),
                    alpha_name(i) + alpha_name(j),
                )
                for i, j in combinations_with_replacement(rows, 2)
            ]
            yield display("W = " + combination([*((1, alpha_name(i)) for i in rows), *squares]))

    def balance(self, rows: Sequence[int], constant: Fraction | int) -> str:
        return combination([*((self.problem.y[i], alpha_name(i)) for i in rows), (constant, "")])

    def multipliers(self) -> Iterator[Block]:
        solution, problem, free = self.solution, self.problem, self.free
        noun, C = wording.margin_noun(problem), problem.C or 0
        unknown = set(free)
        capped = [i for i in self.active if i not in unknown]
        yield say(
            "At the maximum, a row beyond its {} has $αᵢ = 0$"
            + ", one that falls short of it has $αᵢ = C$" * self.soft
            + ", and a row with ${}$ is exactly on it. The solver searches for the grouping of the "
            "rows that meets these conditions.",
            noun,
            "0 < αᵢ < C" if self.soft else "αᵢ > 0",
        )
        if capped:
            yield say("It finds $αᵢ = C$ for {}.", wording.rows_phrase(problem, capped))
        if 0 < len(free) <= MAX_WORKED_ROWS:
            yield say(
                "It holds {} on a {}. For each, $Σⱼ αⱼyⱼKᵢⱼ{} = yᵢ$ is a linear equation.",
                wording.rows_phrase(problem, free), noun, self.plus_b,
            )  # fmt: skip

            def held(i: int) -> str:
                terms = [(problem.y[j] * self.kernel(i, j), alpha_name(j)) for j in free]
                # What the capped rows add is whatever the free rows and b leave of yᵢ.
                known = problem.y[i] - solution.b
                known -= dot([c for c, _ in terms], [solution.alpha[j] for j in free])
                left = combination([*terms, (known, ""), (problem.fit_intercept, "b")])
                return f"{left} = {number(problem.y[i])}"

            equations = [(held(i), self.remark(i)) for i in free]
            if problem.fit_intercept:
                known_sum = C * sum(problem.y[i] for i in capped)
                equations.append((f"{self.balance(free, known_sum)} = 0", line("$Σᵢ αᵢyᵢ = 0$")))
            yield Formulas(equations)
        if self.rows:
            yield say("The solution has:" if not self.complete else "The solution is:")
            yield display(
                ", ".join(f"{alpha_name(i)} = {number(solution.alpha[i])}" for i in self.rows)
            )

    def boundary(self) -> Iterator[Block]:
        solution, problem = self.solution, self.problem
        sums = [f"Σᵢ αᵢyᵢ{self.x}"]
        if len(self.active) <= MAX_WORKED_ROWS:
            sums.append(
                self.weighted_sum([self.space.written(problem.features[i]) for i in self.active])
            )
        yield display(" = ".join(["𝐰", *sums, self.space.written_normal(solution.w)]))
        if not problem.fit_intercept:
            yield say("There is no intercept, so $b = 0$.")
        elif solution.b_interval[0] < solution.b:
            yield say(
                "No row is held on a {}, so none fixes $b$. The conditions hold for every $b$ in "
                "$[{}, {}]$, whose midpoint is $b = {}$.",
                wording.margin_noun(problem), *solution.b_interval, solution.b,
            )  # fmt: skip
        else:
            row = (self.free or solution.on_margin)[0]
            y, product = Fraction(problem.y[row]), dot(solution.w, problem.features[row])
            yield say(
                "Row {} is on its {}, which gives $b$:",
                problem.name(row),
                wording.margin_noun(problem),
            )
            subtracted = f"({number(product)})" if product < 0 else number(product)
            yield display(
                f"b = yᵢ − 𝐰·{self.x} = {number(y)} − {subtracted} = {number(solution.b)}"
            )

    def weighted_sum(self, items: Sequence[str]) -> str:
        """Σ αᵢyᵢ × item over the rows with α > 0."""
        shape = combination((self.problem.y[i] * self.solution.alpha[i], "{}") for i in self.active)
        return shape.format(*(item if item[0] == "(" else f"({item})" for item in items))

    def objectives(self) -> Iterator[Block]:
        solution, half = self.solution, self.solution.norm_squared / 2
        primal = "½|𝐰|²"
        if self.soft:
            primal += f" + C Σᵢ ξᵢ = {number(half)} + {number(solution.primal_objective - half)}"
        total = number(solution.dual_objective + half)
        dual = f"W = Σᵢ αᵢ − ½|𝐰|² = {total} − {number(half)} = {number(solution.dual_objective)}"
        yield Formulas(
            [
                (f"{primal} = {number(solution.primal_objective)}", line("primal")),
                (dual, line("dual")),
            ]
        )
        yield say("The primal can never be below the dual. They are equal, so both are optimal.")

    def rule(self) -> Iterator[Block]:
        solution, problem = self.solution, self.problem
        expanded = notation.affine(solution.w, solution.b, self.space.names)
        yield display(f"f(𝐱) = Σᵢ αᵢyᵢK(𝐱ᵢ, 𝐱){self.plus_b} = {expanded}")
        yield say(
            "A point is in class {} if $f(𝐱) ≥ 0$, and otherwise in class {}. Zero counts as "
            "positive.",
            *reversed(problem.class_names),
        )
