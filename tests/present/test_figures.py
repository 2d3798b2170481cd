from itertools import combinations

import matplotlib
import numpy as np
import pytest
from exact.small_problems import small_problem
from exact.worked_examples import EXAMPLES
from matplotlib import pyplot
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from mpl_toolkits.mplot3d import proj3d
from mpl_toolkits.mplot3d.art3d import Text3D
from sklearn import datasets, pipeline, preprocessing, svm

import widemargin
from widemargin import explain, plot, solve_exact
from widemargin.core.errors import InputError

matplotlib.use("agg")
TWO_POINTS = "(-1,1) | (2,0)"
XOR = "(1,1), (-1,-1) | (1,-1), (-1,1)"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def labels(ax):
    return [text.get_text() for text in ax.texts]


def legend(ax):
    return " / ".join(text.get_text() for text in ax.get_legend().get_texts())


def drawn(ax, label):
    return next(c for c in ax.collections if c.get_label() == label).get_offsets().data


def outline(text):
    """The rectangle that a label covers, turned as it is."""
    centre, angle = text.get_window_extent().get_points().mean(axis=0), text.get_rotation()
    if isinstance(text, Text3D):
        # Its own extent ignores the projection.
        flat = proj3d.proj_transform(*text.get_position_3d(), text.axes.get_proj())[:2]
        centre = text.get_transform().transform(flat)
    text.set_rotation(0)
    size = text.get_window_extent().size
    text.set_rotation(angle)
    placed = Affine2D().translate(-0.5, -0.5).scale(*size).rotate_deg(angle).translate(*centre)
    return Path.unit_rectangle().transformed(placed)


def overlapping_labels(figure):
    figure.draw_without_rendering()
    texts = [t for ax in figure.axes for t in (*ax.texts, *ax.get_legend().get_texts())]
    texts += [
        axis.label for ax in figure.axes for axis in (ax.xaxis, ax.yaxis) if axis.label.get_text()
    ]
    boxes = [(text.get_text(), outline(text)) for text in texts]
    return [(a, b) for (a, p), (b, q) in combinations(boxes, 2) if p.intersects_path(q)]


def test_an_audited_line_is_shown_against_the_best_on_equal_axes():
    ax = plot(explain(TWO_POINTS, line="x = 0.5"))
    assert ax.get_aspect() == 1
    expected = {"3/2", "√10/2", "width √10", "x = 0.5", "3x − y − 1 = 0", "3x − y − 1 = −5"}
    assert expected <= set(labels(ax))
    assert "margin √10/2 ≈ 1.5811" in legend(ax)
    assert "your line: margin 3/2" in legend(ax)
    assert overlapping_labels(ax.figure) == []
    lines = [line.get_xydata() for line in ax.lines[:4]]
    levels = np.array([ends @ [3, -1] - 1 for ends in lines[:3]])
    assert levels == pytest.approx(np.array([[0, 0], [5, 5], [-5, -5]]))
    assert lines[3][:, 0] == pytest.approx(0.5)


def test_only_support_vectors_are_ringed():
    ax = plot([(0, 0), (-1, -1), (2, 2), (3, 3)], [0, 0, 1, 1])
    assert drawn(ax, "support vector").tolist() == [[0, 0], [2, 2]]


def test_the_working_has_its_arrows():
    ax = plot(explain(TWO_POINTS), view="working")
    assert set(labels(ax)) == {"w", "x₊", "x₋", "x₊ − x₋", "(x₊ − x₋)·w/|w|"}


def test_the_view_follows_the_dimension():
    assert not plot(explain("0 | 1")).yaxis.get_visible()
    assert plot(explain("(0,0,0) | (1,2,3)")).name == "3d"
    lifted = plot(explain(XOR, kernel="poly")).figure
    assert [ax.name for ax in lifted.axes] == ["rectilinear", "3d"]
    assert "(0, 0) is in both hulls" in legend(plot(explain(XOR)))


def test_a_projection_keeps_each_rows_distance_from_the_boundary():
    X = np.random.default_rng(0).integers(-9, 9, (8, 6))
    solution = solve_exact(X, [0, 1] * 4)
    ax = plot(solution)
    distances = np.array(solution.decision_function(X), float) * solution.margin_squared**0.5
    assert drawn(ax, "class 1")[:, 0] - ax.lines[0].get_xdata()[0] == pytest.approx(distances[1::2])


@pytest.mark.parametrize("name", EXAMPLES)
def test_no_label_overlaps_another_in_the_worked_examples(name):
    example = EXAMPLES[name]
    solution = solve_exact(example.X, example.y, **example.options)
    for view in ["auto", "working"][: 1 + solution.has_boundary]:
        assert overlapping_labels(plot(solution, view=view).figure) == []


@pytest.mark.parametrize("seed", range(15))
def test_nor_in_crowded_problems(seed):
    assert overlapping_labels(plot(explain(*small_problem(seed), line="x1 = 1/3")).figure) == []


def test_names_are_never_read_as_mathematics(tmp_path):
    names = [r"$\nosuch$", "<b>"]
    result = explain([(0, 0), (1, 1)], ["$^$", "_b"], names=names, columns=["$_$", "$$"])
    assert set(names) <= set(labels(plot(result, path=tmp_path / "names.png")))


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")]
)
def test_files_are_written_without_leaving_a_figure_open(tmp_path, suffix, start):
    plot(explain(TWO_POINTS), path=tmp_path / f"figure.{suffix}")
    assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(start)
    assert pyplot.get_fignums() == []


def test_it_draws_on_given_axes():
    figure, (left, right) = pyplot.subplots(1, 2)
    assert plot(explain(TWO_POINTS), ax=left) is left
    solid = plot(explain("(0,0,0) | (1,2,3)"), ax=right)
    assert figure.axes == [left, solid]
    assert solid.name == "3d"


@pytest.mark.parametrize(
    "SVC", [svm.SVC, lambda **options: widemargin.SVC(**options)], ids=["peer", "own"]
)
def test_a_fitted_classifiers_curve_is_where_its_decision_is_zero(SVC):
    X, y = datasets.make_moons(60, noise=0.2, random_state=0)
    model = SVC(C=5).fit(X, y)
    ax = plot(model, X, y)
    curve = next(c for c in ax.collections if list(getattr(c, "levels", ())) == [0])
    assert model.decision_function(np.vstack(curve.allsegs[0])) == pytest.approx(0, abs=0.01)
    assert drawn(ax, "support vector").tolist() == X[np.sort(model.support_)].tolist()


@pytest.mark.parametrize("columns", [1, 2, 4])
def test_many_classes_in_a_pipeline_on_a_data_frame(columns):
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    X, y = X.iloc[::5, -columns:], y[::5]
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC()).fit(X, y)
    ax = plot(model, X, y)
    assert [len(drawn(ax, f"class {k}")) for k in range(3)] == [10, 10, 10]
    assert len(drawn(ax, "support vector")) >= len(model[-1].support_)


def test_a_regression_tube_is_epsilon_wide():
    X = np.linspace(0, 6, 30)[:, None]
    ax = plot(svm.SVR(epsilon=0.2).fit(X, np.sin(X[:, 0])), X, np.sin(X[:, 0]))
    centre, upper, lower = (line.get_ydata() for line in ax.lines)
    assert (upper - centre, centre - lower) == (pytest.approx(0.2), pytest.approx(0.2))


def test_one_class_and_a_model_without_its_rows():
    X = np.random.default_rng(0).normal(size=(40, 2))
    model = svm.OneClassSVM(nu=0.2).fit(X)
    assert len(drawn(plot(model, X), "outlier")) == (model.predict(X) < 0).sum()
    assert len(drawn(plot(model), "support vector")) == len(model.support_)


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        (svm.SVC(), {}, "not fitted"),
        (TWO_POINTS, {"path": "figure.bmp"}, "must end in .png"),
        (TWO_POINTS, {"view": "side"}, "view is 'side'"),
        (XOR, {"view": "working"}, "no width"),
    ],
)
def test_what_cannot_be_drawn_is_refused(subject, options, message):
    with pytest.raises(InputError, match=message):
        plot(subject, **options)


def test_the_legend_stays_on_a_figure_that_has_no_layout_engine():
    ax = pyplot.figure(figsize=(4, 3)).subplots()
    plot(solve_exact([[-1, 1], [2, 0]], [-1, 1]), ax=ax)
    assert ax.get_legend().get_window_extent().y0 >= 0


def test_a_grid_search_may_have_named_gammas_and_other_parameters(tmp_path):
    from sklearn import model_selection, svm

    X = np.linspace(-1, 1, 30)[:, None]
    grid = [
        {"C": [1, 10], "gamma": ["scale", 0.001], "kernel": ["rbf", "sigmoid"]},
        {"C": [1], "kernel": ["linear"]},
    ]
    search = model_selection.GridSearchCV(svm.SVC(), grid, cv=2).fit(X, abs(X[:, 0]) > 0.5)
    ax = plot(search, path=tmp_path / "scores.png")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0.001", "none", "scale"]
    assert len(ax.texts) == 5
    assert ax.collections[0].get_array().max() == search.best_score_
