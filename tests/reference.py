"""An independent reference solver: the textbook duals, by an interior-point method in 320 bits."""

from dataclasses import replace

import numpy as np
from flint import arb, arb_mat, ctx

from widemargin.core.certificate import Certificate
from widemargin.model.kernel_model import KernelModel


def _precise(values):
    return np.vectorize(lambda x: arb(float(x)), otypes=[object])(values)


def _kernel_matrix(kernel, X):
    if kernel.name == "rbf":
        distances = ((X[:, None] - X[None]) ** 2).sum(axis=2)
        return np.vectorize(lambda d: (-kernel.gamma * d).exp(), otypes=[object])(distances)
    dots = X @ X.T
    return (
        dots if kernel.name == "linear" else (dots * kernel.gamma + kernel.coef0) ** kernel.degree
    )


def _textbook(form, y, weight):
    """min ½αᵀQα + cᵀα with Aα = sums and 0 ≤ α ≤ top, where Qᵢⱼ = sᵢ sⱼ K(rowᵢ, rowⱼ)."""
    n, ones, total = len(y), np.ones(len(y)), form.nu * weight.sum()
    rows, signs = np.arange(n), y
    if form.name == "c_svc":
        return rows, signs, _precise(-ones), [y], [0], form.C * weight
    if form.name == "nu_svc":
        return rows, signs, _precise(0 * ones), [y, ones], [0, total], weight
    if form.name == "one_class":
        return rows, ones, _precise(0 * ones), [ones], [total], weight
    rows, signs, top = np.tile(rows, 2), np.r_[ones, -ones], np.tile(form.C * weight, 2)
    linear = _precise(np.r_[-y, y])
    if form.name == "epsilon_svr":
        return rows, signs, linear + form.epsilon, [signs], [0], top
    return rows, signs, linear, [signs, signs * 0 + 1], [0, form.C * total], top


def _interior_point(Q, c, A, sums, top):
    middle = np.vectorize(lambda x: x.mid(), otypes=[object])
    alpha, multipliers = top / 2, sums * 0
    low = high = top * 0 + (1 + max(abs(x.mid()).mid() for x in Q @ alpha + c))
    shrink = 0.1
    for _ in range(300):
        mean = ((alpha @ low + (top - alpha) @ high) / (2 * len(c))).mid()
        if mean < 1e-55:
            break
        target, room = shrink * mean, top - alpha
        system = np.block([[Q + np.diag(low / alpha + high / room), A.T], [A, A @ A.T * 0]])
        wanted = target / alpha - target / room - Q @ alpha - c - A.T @ multipliers
        right = arb_mat([[x] for x in np.r_[wanted, sums - A @ alpha]])
        solved = np.array(arb_mat(system.tolist()).solve(right, algorithm="approx").entries())
        step = solved[: len(c)]
        low_step = (target - low * step) / alpha - low
        high_step = (target + high * step) / room - high
        ratios = np.r_[-step / alpha, step / room, -low_step / low, -high_step / high]
        length = min(1.0, 0.95 / max(*map(float, ratios), 1e-9))
        alpha, low = middle(alpha + length * step), middle(low + length * low_step)
        high = middle(high + length * high_step)
        multipliers = middle(multipliers + length * solved[len(c) :])
        shrink = 0.01 if length > 0.8 else 0.3
    # Whichever of a variable and its bound's multiplier has vanished is zero.
    alpha = np.where([a < z for a, z in zip(alpha, low, strict=True)], top * 0, alpha)
    return np.where(
        [a < z for a, z in zip(top - alpha, high, strict=True)], top, alpha
    ), multipliers


def reference_model(form, kernel, tol, X, y, weight):
    """The optimum, rounded to float64, for a classifier with y = ±1 or any other formulation.

    Returns None where ν-SVC has w = 0.
    """
    with ctx.workprec(320):
        rows, signs, c, A, sums, top = _textbook(form, y, weight)
        points = _precise(X)
        Q = _kernel_matrix(kernel, points)[np.ix_(rows, rows)] * np.outer(signs, signs)
        alpha, multipliers = _interior_point(Q, c, _precise(A), _precise(sums), _precise(top))
        scale = -multipliers[1] if form.name == "nu_svc" else arb(1)
        if not scale > 1e-25:
            return None
        beta = (alpha * signs).reshape(-1, len(y)).sum(axis=0) / scale
        w, b = (beta @ points).astype(float), float(multipliers[0] / scale)
        beta = beta.astype(float)
    if form.name == "nu_svr":
        form = replace(form, epsilon=max(float(multipliers[1]), 0.0))
    support = np.flatnonzero(beta)
    counts = [len(support)]
    if form.classifies:
        support = support[np.argsort(y[support], kind="stable")]
        counts = [(y[support] < 0).sum(), (y[support] > 0).sum()]
    return KernelModel(
        formulation=form,
        kernel=kernel,
        tol=tol,
        certificate=Certificate(False, np.nan, np.nan),
        vectors=X[support],
        support=support,
        support_counts=np.array(counts),
        coef=beta[support, None],
        intercept=np.array([b]),
        scale=np.array([float(scale)]),
        steps=np.zeros(1, int),
        classes=np.array([-1.0, 1.0]) if form.classifies else None,
        class_weight=np.ones(2) if form.classifies else None,
        weights=w[None] if kernel.name == "linear" else None,
    )
