"""A start for the kernel solver, from the linear solvers, where the kernel is linear.

On many rows and few columns, Newton's method finds nearly every multiplier in a small part of
SMO's time. The kernel solver then has only to polish them, and to certify its own tolerance.
"""

import numpy as np

from widemargin.compute.budgets import one_blas_thread
from widemargin.compute.rows import prepare
from widemargin.core.arrays import Array
from widemargin.core.builders import move_start
from widemargin.core.dual import Dual
from widemargin.core.linear_form import LinearForm
from widemargin.solvers.kernel.setup import Setup
from widemargin.solvers.linear.budget import Budget
from widemargin.solvers.linear.design import Design
from widemargin.solvers.linear.problem import Problem, Terms
from widemargin.solvers.linear.solve import solve
from widemargin.training.linear.offsets import without_offsets

# A start this close leaves SMO little to do. A problem that needs more steps is left to SMO.
_GAP, _MOST_STEPS = 1e-7, 200


def move_near_optimum(setup: Setup, dual: Dual, y: Array, weight: Array) -> tuple[Array, Array]:
    """Move the start, and return its β and scores. y and `weight` are for each slot."""
    batch, loss = dual.batch, "epsilon_insensitive" if setup.form.regresses else "hinge"
    form = LinearForm(loss, "l2", setup.form.C, setup.form.epsilon)  # type: ignore[arg-type]
    design = Design(without_offsets(setup.X)[0], setup.threads)
    guess, score = np.zeros(len(y)), np.zeros(len(y))
    with one_blas_thread(), np.errstate(all="ignore"):
        for span in batch.spans:
            terms = Terms.of(form, batch.rows[span], y[span], form.C * weight[span])
            found = solve(Problem(design, form, terms), None, _GAP, Budget(setup.run, _MOST_STEPS))
            guess[span] = terms.net(found.point.alpha, form)
        move_start(dual, np.nan_to_num(guess))
        beta = dual.variables.net()
        # From the kernel solver's own centred rows, or its error estimate would not hold.
        rows = prepare(setup.X, setup.frame, np.float64, setup.threads)[0].as_matrix()
        for span in batch.spans:
            w = np.bincount(batch.rows[span], beta[span], rows.shape[0]) @ rows
            score[span] = (rows @ w)[batch.rows[span]]
    return beta, score
