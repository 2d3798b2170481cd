"""Each operation on the card against plain NumPy, at sizes that leave tiles and blocks ragged."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from gpu_problems import very_sparse
from problems import dense, rows
from scipy import sparse
from scipy.spatial.distance import cdist

from widemargin.compute.rows import careful_frame, choose_frame
from widemargin.compute.smo import Moves
from widemargin.core.builders import build, move_start
from widemargin.core.dual import Batch, bounds_of
from widemargin.core.formulation import Formulation
from widemargin.core.kernel import Kernel
from widemargin.model.plain import PlainKernel

KERNELS = [
    Kernel("rbf", 0.3),
    Kernel("linear"),
    Kernel("poly", 0.3, 3, 1.0),
    Kernel("sigmoid", 0.3, coef0=-0.5),
]


def workspace(X, kernel, dtype, cache_bytes=0):
    from widemargin.compute.cuda.workspace import CudaWorkspace

    return CudaWorkspace(X, choose_frame(X, kernel), dtype, 1, cache_bytes)


def matrix(kernel, X):
    return PlainKernel(kernel, dense(X))(dense(X))


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize(("layout", "dtype"), [("dense", np.float32), ("sparse", np.float64)])
def test_the_product_is_within_its_rounding_estimate(gpu, kernel, layout, dtype):
    from widemargin.compute.cuda.product import DEPTH, TILE

    n, random = TILE + 3, np.random.default_rng(0)
    X = rows(n, 2 * DEPTH + 1) / DEPTH**0.5 if layout == "dense" else very_sparse(n)[1]
    work, K = workspace(X, kernel, dtype), matrix(kernel, X)
    # One problem has no moves, and one has no rows.
    sizes, counts = np.array([TILE + 1, 2, 0, 1]), np.array([TILE + 2, 0, 1, 3])
    batch = Batch.of_rows(random.integers(n, size=sizes.sum()), bounds_of(sizes))
    moved = random.integers(n, size=counts.sum())
    moves = Moves(bounds_of(counts), moved, random.normal(size=len(moved)))
    ours = batch.spread(np.arange(4))[:, None] == np.arange(4).repeat(counts)
    expected = (K[np.ix_(batch.rows, moved)] * ours) @ moves.amounts
    error, size = work.rounding
    allowed = error[batch.rows] * (ours @ np.abs(moves.amounts * size[moved]))
    assert (np.abs(work.multiply(batch, moves) - expected) <= allowed).all()
    assert (np.abs(work.block(np.arange(n)) - K) <= np.add.outer(error, error) * size.max()).all()


@pytest.mark.parametrize("layout", ["dense", "expanded", "sparse"])
def test_close_rows_far_from_the_centre_keep_their_distance(gpu, layout):
    from widemargin.compute.cuda.workspace import CudaWorkspace

    X = rows(7, 4, density=0.5) + 1e9 * np.outer(np.arange(7) % 2, [0, 1, 0, 0])
    blank = sparse.csr_array((7, 200 if layout == "sparse" else 2))
    given = X if layout == "dense" else sparse.hstack([X, blank], "csr")
    frame = careful_frame(given, choose_frame(given, KERNELS[0]), np.inf)
    work = CudaWorkspace(given, frame, np.float64, 1, 0)
    expected = np.exp(-KERNELS[0].gamma * cdist(X, X, "sqeuclidean"))
    np.testing.assert_allclose(work.block(np.arange(7)), expected, atol=1e-14)


def test_the_cache_gives_the_product_through_hits_evictions_and_repeats(gpu):
    from widemargin.compute.cuda.block import MOST_THREADS
    from widemargin.compute.cuda.cache import Cache
    from widemargin.compute.cuda.product import Runs

    n, lines, random = 2 * MOST_THREADS, MOST_THREADS + 2, np.random.default_rng(0)
    X = rows(n, 2)
    work, K = workspace(X, KERNELS[0], np.float64), matrix(KERNELS[0], X)
    card, cache = work.card, Cache(work.product, random.permutation(n), lines)
    slots = np.array([0, 5, n - 1, 5, 2])
    places = Runs.of(card, cache.places[slots], np.array([0, 3, 5]))
    for _ in range(6):
        moved, amounts = random.integers(n, size=lines), random.normal(size=lines)
        out, sources = card.zeros(5), Runs.of(card, moved, np.array([0, lines - 1, lines]))
        cache.add(places, sources, card.upload(amounts), out)
        terms = K[np.ix_(slots, moved)] * amounts
        expected = np.append(terms[:3, :-1].sum(axis=1), terms[3:, -1])
        np.testing.assert_allclose(out.get(), expected, atol=1e-10)


@pytest.mark.parametrize("name", ["c_svc", "nu_svc", "nu_svr"])
def test_a_round_agrees_with_the_cpu_and_keeps_the_problem_feasible(gpu, name):
    from widemargin.compute.cuda.block import MOST_THREADS
    from widemargin.compute.workspace import Workspace

    n, random = 2 * MOST_THREADS + 3, np.random.default_rng(0)
    X, live = rows(n, 2), np.ones(2, np.bool_)
    batch = Batch.of_rows(np.arange(n + 7) % n, np.array([0, n, n + 7]))
    y = np.resize([1.0, -1.0], n + 7)
    dual = build(Formulation(name, 1.0, 0.3), batch, y, np.ones(n + 7))
    beta, lower, upper, target, group = dual.variables
    move_start(dual, random.normal(size=beta.shape))
    same = np.equal.outer(*[batch.spread(np.arange(2))] * 2)
    K = matrix(KERNELS[0], X)[np.ix_(batch.rows, batch.rows)] * same

    def summary():
        sums = [batch.total((beta * (group == g)).sum(axis=0)) for g in range(2)]
        score = K @ beta.sum(axis=0)
        return sums, score, batch.total((beta * (target - score / 2)).sum(axis=0))

    sums, score, objective = summary()
    state, steps = workspace(X, KERNELS[0], np.float64).state(dual, score), np.zeros(2, np.int64)
    state.candidates(live)
    found = state.apply(state.solve_block(live, np.zeros(2), np.array([3, 1]), steps), live)
    state.sync()

    new_sums, new_score, new_objective = summary()
    assert steps.tolist() == [3, 1]
    assert ((lower <= beta) & (beta <= upper)).all()
    assert (new_objective > objective).all()
    np.testing.assert_allclose(new_sums, sums, atol=1e-10)
    np.testing.assert_allclose(state.score, new_score, atol=1e-10)
    cpu = Workspace(X, state.work.frame, np.float64, 1).state(dual, state.score)
    np.testing.assert_array_equal(found, cpu.candidates(live))
    np.testing.assert_array_equal(state.found.active, cpu.found.active)
    np.testing.assert_array_equal(state.found.active_counts, cpu.found.active_counts)


def test_a_launch_refuses_arguments_of_another_type(gpu):
    from widemargin.compute.cuda.card import open_card
    from widemargin.compute.cuda.rows import row_moments

    card = open_card()
    with pytest.raises(TypeError, match="row_moments"):
        card.launch(row_moments, 1, 1, card.zeros(1), np.int32(1), 1, 0.0, *[card.zeros(1)] * 2)


@pytest.mark.skipif(not find_spec("numba_cuda"), reason="This test needs the compiler.")
def test_kernels_compile_with_a_numpy_that_has_no_row_stack():
    """NumPy 2.5 has none. The simulator never loads the part of the compiler that wants it."""
    script = (
        "import numpy; from widemargin.compute.cuda.rows import row_moments as kernel;"
        "vars(numpy).pop('row_stack', None);"
        "assert '.entry row_moments' in kernel.ptx(min(kernel.signatures, key=str), (9, 0));"
        "assert not hasattr(numpy, 'row_stack')"
    )
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "0"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


@pytest.mark.parametrize("fault", ["a race", "a barrier", "unwritten"])
def test_the_simulator_catches_what_a_card_would_suffer_from(simulated, fault):
    from widemargin.compute.cuda import block, jit
    from widemargin.compute.cuda.card import open_card

    def faulty(out: jit.Doubles) -> None:
        cuda = sys.modules["numba.cuda.simulator.kernel"]._get_kernel_context()
        shared, k = cuda.shared.array(2, np.float64), cuda.threadIdx.x
        if fault != "unwritten":
            shared[k] = 1.0
        if fault == "a barrier" and k:
            cuda.syncthreads()
        out[k] = shared[1 - k if fault == "a race" else k] if k == 0 or fault != "a race" else 0

    card = open_card()
    with pytest.raises(AssertionError, match=fault):
        card.launch(jit.kernel(block.WARP)(faulty), 1, 2, card.zeros(2))
