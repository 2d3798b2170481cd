"""What users meet: arrays on the card, linear models, models that travel, memory and errors."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from gpu_problems import very_sparse
from problems import FORMS, rows, targets, values
from sklearn import svm
from sklearn.base import clone

from widemargin import SVC, SVR, LinearSVC, LinearSVR, from_sklearn, load, save, verify
from widemargin.compute.cuda import card
from widemargin.core import extras
from widemargin.core.errors import DeviceError, InputError

X = rows(8, 3)
Y = targets(SVC(), X)


def without_the_extra(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_arrays_on_the_card_give_the_same_model(gpu, dtype):
    given, weight = np.asfortranarray((3 * X).astype(dtype)), np.arange(8.0) % 3
    expected = SVC(tol=1e-6).fit(given, Y, weight)
    model = SVC(device="cuda").fit(*map(gpu.asarray, (given, Y, weight)))
    assert model.model_.kernel.gamma == pytest.approx(expected.model_.kernel.gamma, rel=1e-12)
    found = model.decision_function(gpu.asarray(given))
    np.testing.assert_allclose(found, expected.decision_function(given), atol=0.01)
    assert verify(model, *map(gpu.asarray, (given, Y, weight))).converged


def test_arrays_on_the_card_are_not_copied_to_the_host(simulated, monkeypatch):
    from widemargin.solvers.kernel import setup

    monkeypatch.setattr(setup, "SAMPLE_ROWS", 4)
    far = np.repeat([[-9.0], [9.0]], 33, axis=0) + rows(66, 1) / 10
    given = simulated.asarray(far)
    model = SVC(tol=0.5, device="cuda").fit(given, far[:, 0] > 0)
    assert (model.predict(given) == (far[:, 0] > 0)).all()
    # Only samples of the rows come back, and the support vectors.
    assert far.shape not in simulated.downloads
    assert model.support_vectors_.shape in simulated.downloads


def test_bad_arrays_on_the_card(gpu):
    broken = X.copy()
    broken[1, 2] = np.nan
    with pytest.raises(InputError, match="NaN at row 1, column 2"):
        SVC(device="cuda").fit(gpu.asarray(broken), Y)
    with pytest.raises(InputError, match=r"the shape \(8,\)"):
        SVC(device="cuda").fit(gpu.asarray(X[:, 0]), Y)
    with pytest.raises(InputError, match="Set device='cuda'"):
        SVC().fit(gpu.asarray(X), Y)
    with pytest.raises(ValueError, match="X has 2 features"):
        SVC().fit(X, Y).set_params(device="cuda").predict(gpu.asarray(X[:, :2]))


@pytest.mark.parametrize("trained", ["dense", "sparse"])
@pytest.mark.parametrize("given", ["dense", "sparse"])
def test_prediction_takes_either_form_whatever_the_model_has(gpu, trained, given):
    old, new = very_sparse(9)[1], very_sparse(3, seed=1)[1]
    model = SVC(decision_function_shape="ovo", gamma=0.5)
    model.fit(old.toarray()[:, [0, -2, -1]] if trained == "dense" else old, np.arange(9) % 3)
    new = new[:, [0, -2, -1]] if trained == "dense" else new
    new = new.toarray() if given == "dense" else new
    expected = model.decision_function(new)
    np.testing.assert_allclose(model.set_params(device="cuda").decision_function(new), expected)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_small_model_from_libsvm_gives_its_labels(gpu, kernel):
    """It is small enough to tie, so its labels come from LIBSVM's own steps, on the host."""
    theirs = svm.SVC(kernel=kernel).fit(X, Y)
    ours = from_sklearn(theirs).set_params(device="cuda")
    for given in (X, gpu.asarray(X)):
        np.testing.assert_array_equal(ours.predict(given), theirs.predict(X))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "model",
    [LinearSVC(), LinearSVC(loss="hinge"), LinearSVC(penalty="l1"), LinearSVR()],
    ids=repr,
)
def test_linear_models(gpu, model, form):
    plain = rows(3000, 6, density=0.5).astype(np.float32)
    given, y = form(plain), targets(model, plain, classes=3)
    ours = clone(model).set_params(device="cuda", tol=1e-7).fit(given, y)
    theirs = clone(model).set_params(tol=1e-7).fit(given, y)
    assert verify(ours, given, y).converged
    np.testing.assert_allclose(values(ours, given), values(theirs, given), atol=0.01)


@pytest.mark.parametrize("form", FORMS)
def test_the_linear_products(gpu, form):
    from widemargin.solvers.linear.design import Design
    from widemargin.solvers.linear.on_card import CudaDesign

    given = form(rows(9, 3, density=0.5))
    chosen, numbers = np.array([7, 0, 7, 2]), np.arange(1.0, 5)
    ours, theirs = CudaDesign(given, 1, card.open_card()), Design(given, 1)
    for name in ("products", "total", "gram"):
        found, expected = (getattr(design, name)(chosen, numbers) for design in (ours, theirs))
        if name == "gram":
            found, expected = np.tril(found), np.tril(expected)
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("kind", [SVC, LinearSVC])
def test_a_model_works_where_there_is_no_gpu(gpu, monkeypatch, tmp_path, kind):
    model = kind(device="cuda").fit(gpu.asarray(X), Y)
    expected, pickled = model.decision_function(gpu.asarray(X)), pickle.dumps(model)
    save(model, tmp_path / "model")
    assert not any(name in pickled for name in (b"compute", b"cupy", b"simulated"))
    without_the_extra(monkeypatch)
    for copy in (pickle.loads(pickled), load(tmp_path / "model")):
        with pytest.warns(UserWarning, match="Predicting on the CPU"):
            np.testing.assert_allclose(copy.decision_function(X), expected, atol=1e-12)
        copy.set_params(device="cpu").predict(X)


@pytest.mark.parametrize("kind", [SVC, SVR, LinearSVC, LinearSVR])
def test_no_extra(monkeypatch, kind):
    without_the_extra(monkeypatch)
    with pytest.raises(DeviceError, match='pip install "cupy-cuda13x'):
        kind(device="cuda").fit(X, Y)


@pytest.mark.parametrize(("version", "cause"), [(0, "none was found"), (12_040, "only CUDA 12")])
def test_no_driver(simulated, version, cause):
    simulated.cuda.runtime.driverGetVersion = lambda: version
    with pytest.raises(DeviceError, match=f"driver 580 or later.*{cause}"):
        SVC(device="cuda").fit(X, Y)


def test_no_gpu(simulated):
    def fail():
        raise simulated.cuda.runtime.CUDARuntimeError(100)

    simulated.cuda.runtime.getDevice = fail
    with pytest.raises(DeviceError, match=r"no usable GPU \(cudaErrorNoDevice\).*nvidia-smi"):
        SVC(device="cuda").fit(X, Y)


def test_an_old_gpu(simulated):
    simulated.cuda.runtime.getDeviceProperties = lambda _: {"name": b"P100", "major": 6, "minor": 0}
    with pytest.raises(DeviceError, match="P100 is too old"):
        SVC(device="cuda").fit(X, Y)


@pytest.mark.parametrize("kind", [SVC, LinearSVC])
def test_too_little_memory(simulated, kind):
    simulated.total_bytes = 100
    with pytest.raises(DeviceError, match=r"too little memory.*MB is free.*device='cpu'"):
        kind(device="cuda").fit(X, Y)


def test_too_little_memory_outside_the_pool(simulated):
    """CuPy then raises the runtime's error, which is no MemoryError."""
    simulated.total_bytes = 100
    with pytest.raises(DeviceError, match="too little memory") as caught:
        card.open_card().unpooled(100, np.float32)
    assert isinstance(caught.value.__cause__, simulated.cuda.runtime.CUDARuntimeError)


def test_the_cache_fits_in_what_is_free_and_all_memory_is_given_back(simulated, monkeypatch):
    from widemargin.compute.cuda import workspace

    monkeypatch.setattr(workspace, "_DEAR_ABOVE_COLUMNS", 0)
    wide = rows(48, 1)
    simulated.total_bytes = 48 * 48 * 8
    SVC(tol=1, device="cuda").fit(wide, wide[:, 0] > 0)
    assert "sum_lines" in simulated.launches
    assert simulated.used_bytes == 0


def test_a_limit_on_the_pool_counts_the_cache_too(simulated):
    pool = simulated.get_default_memory_pool()
    pool.get_limit, simulated.get_default_memory_pool = lambda: 1000, lambda: pool
    simulated.cuda.using_allocator = lambda _: pytest.fail("The cache went round the pool.")
    assert card.open_card().unpooled(10, np.float32).shape == (10,)


def test_labels_that_refuse_dlpack_are_on_the_host():
    class Text(list):
        def __dlpack_device__(self):
            raise TypeError("DataType is not compatible with DLPack")

    assert SVC().fit(X[:2], Text("ab")).classes_.tolist() == ["a", "b"]


def test_the_cpu_never_loads_the_gpu_libraries():
    script = (
        "import sys, widemargin as w; w.SVC().fit([[0], [1]], [0, 1]).predict([[0]]);"
        "assert not {'cupy', 'numba.cuda'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
