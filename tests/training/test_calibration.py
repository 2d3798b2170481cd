import numpy as np
import pytest
from problems import FORMS, column, rows, targets
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.preprocessing import scale

from widemargin import SVC, NuSVC
from widemargin.core.dual import Batch
from widemargin.training.kernel.calibration import _recurring, row_hashes
from widemargin.training.kernel.sigmoids import fit_sigmoids


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("model", [SVC(C=0.1), NuSVC(), SVC(C=np.inf)])
def test_six_rows_get_probabilities_that_point_the_right_way(model, form):
    for seed in range(20):
        model.set_params(probability=True, random_state=seed)
        model.fit(form(column(1, 2, 3, 7, 8, 9)), [0, 0, 0, 1, 1, 1])
        low, high = model.predict_proba(form(column(1, 9)))[:, 1]
        assert low < 0.5 < high


def test_a_class_of_one_row():
    model = SVC(probability=True, C=10).fit(column(0, 5, 6, 11, 12), list("abbcc"))
    assert model.predict(column(0, 5.5, 11.5)).tolist() == list("abc")


@pytest.mark.parametrize("estimator", [SVC, NuSVC])
@pytest.mark.parametrize("classes", [2, 4])
def test_predict_is_the_most_probable_class(estimator, classes):
    X, new = rows(400), rows(3000, seed=4)
    y = targets(SVC(), X, classes, noise=1)
    model = estimator(probability=True, random_state=0).fit(X, y)
    probabilities = model.predict_proba(new)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (model.predict(new) == probabilities.argmax(axis=1)).all()
    assert (model.dual_coef_ == estimator().fit(X, y).dual_coef_).all()


@pytest.mark.parametrize(("n", "d"), [(1500, 2), (7000, 2), (1500, 40)])
def test_probabilities_are_close_to_the_true_ones(n, d):
    X, new = rows(n, d), rows(1000, d, seed=2)
    y = np.random.default_rng(1).random(n) < 1 / (1 + np.exp(-2 * X[:, 0]))
    model = SVC(kernel="linear", probability=True, random_state=0).fit(X, y)
    error = model.predict_proba(new)[:, 1] - 1 / (1 + np.exp(-2 * new[:, 0]))
    assert np.abs(error).mean() < (0.03 if d == 2 else 0.08)


@pytest.mark.parametrize("d", [5, 40])
def test_memorised_noise_is_not_believed_even_when_rows_repeat(d):
    X, y = np.tile(rows(300, 5), (4, d // 5)), np.tile(np.arange(300) % 2, 4)
    model = SVC(C=1000, gamma=5 / d, probability=True, random_state=0).fit(X, y)
    assert np.abs(model.decision_function(X)).min() > 0.99
    # Calibrated on rows that it had seen, the model would be sure of every one of them.
    assert np.abs(model.predict_proba(X) - 0.5).mean() < 0.15


def test_balanced_weights_keep_the_rare_class_its_recall():
    def draw(seed):
        y = np.arange(4000) % 40 == 0
        return rows(4000, 2, seed=seed) + 1.2 * y[:, None], y

    (X, y), (new, truth) = draw(0), draw(1)
    plain, calibrated = (
        recall_score(
            truth,
            SVC(class_weight="balanced", probability=on, random_state=0).fit(X, y).predict(new),
        )
        for on in (False, True)
    )
    assert calibrated >= plain - 0.03 > 0.6


def test_libsvms_sigmoid_parameters_give_our_probabilities():
    X = rows(200)
    model = SVC(probability=True).fit(X, targets(SVC(), X))
    first = 1 / (1 + np.exp(model.probA_ * -model.decision_function(X) + model.probB_))
    np.testing.assert_allclose(first, model.predict_proba(X)[:, 0], atol=1e-6)


def test_the_sigmoid_is_logistic_regression_on_soft_targets():
    batch = Batch.of_segments(np.arange(900), np.array([0, 600, 900]), np.array([[0, 1]]))
    f, weight = batch.sides() + 1.5 * rows(900, 1)[:, 0], 1.0 + np.arange(900) % 3
    soft = np.where(batch.sides() > 0, 301 / 302, 1 / 602)
    # Weights this large leave no penalty, whatever scikit-learn's version calls its strength.
    shares = 1e12 * np.r_[weight * soft, weight * (1 - soft)]
    oracle = LogisticRegression(tol=1e-10).fit(np.r_[f, f][:, None], np.repeat([1, 0], 900), shares)
    found = fit_sigmoids(batch, f, weight, np.array([[600, 300]]))[0]
    np.testing.assert_allclose(-found, [oracle.coef_[0, 0], oracle.intercept_[0]], rtol=2e-3)


def test_rows_hash_alike_exactly_when_they_are_equal():
    X = np.random.default_rng(0).integers(-1, 2, (500, 5)) * -0.5
    hashes = row_hashes(X, 3)
    assert (hashes == row_hashes(sparse.csr_array(X), 3)).all()
    assert ((hashes == hashes[:, None]) == (X[:, None] == X).all(axis=2)).all()


@pytest.mark.parametrize("levels", [2, 4, 12])
@pytest.mark.parametrize("seed", range(3))
def test_categories_with_noisy_labels_get_their_true_rates(levels, seed):
    random = np.random.default_rng(seed)
    level = random.integers(levels, size=2000)
    y = (level % 2) ^ (random.random(2000) < 0.1)
    model = SVC(probability=True, random_state=seed).fit(np.eye(levels)[level], y)
    expected = np.where(np.arange(levels) % 2, 0.9, 0.1)
    np.testing.assert_allclose(model.predict_proba(np.eye(levels))[:, 1], expected, atol=0.03)


@pytest.mark.parametrize(
    "options", [{"C": 1e-3, "class_weight": "balanced"}, {"C": 1e-4}, {"gamma": 1e-6}], ids=str
)
@pytest.mark.parametrize("seed", range(3))
def test_decision_values_that_hardly_vary_are_still_calibrated(options, seed):
    """The oracle is a logistic regression on the decision values of new rows."""
    X, share = rows(4000, 4), 0.4 if "class_weight" in options else 0.5
    y = np.random.default_rng(seed).permutation(4000) < 4000 * share
    X[:, 0] += 2 * y
    model = SVC(probability=True, random_state=seed, **options).fit(X[:1000], y[:1000])
    f = scale(model.decision_function(X[1000:]))[:, None]
    oracle = LogisticRegression(class_weight=options.get("class_weight")).fit(f, y[1000:])
    assert np.abs(model.predict_proba(X[1000:]) - oracle.predict_proba(f)).mean() < 0.05


@pytest.mark.parametrize("levels", [5, 40])
def test_a_label_that_a_category_decides_is_believed(levels):
    level = np.arange(1000) % levels
    model = SVC(C=10, probability=True, random_state=0).fit(np.eye(levels)[level], level % 3 == 0)
    expected = np.arange(levels) % 3 == 0
    np.testing.assert_allclose(model.predict_proba(np.eye(levels))[:, 1], expected, atol=0.02)


@pytest.mark.parametrize(("singles", "recurs"), [(300, False), (5, True)])
def test_oversampled_rows_are_still_held_out(singles, recurs):
    """Fifteen rows have twenty copies each."""
    hashes = np.r_[np.arange(15).repeat(20), 15 + np.arange(singles)]
    found = _recurring(hashes, np.unique(hashes, return_index=True)[1])
    assert found.tolist() == [recurs] * 300 + [False] * singles
