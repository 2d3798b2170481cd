"""The page of `fit --report`, and the figures on it, against data whose structure is known."""

import base64
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from fit_records import record_of
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import binomtest

from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVR, OneClassSVM
from widemargin.core.certificate import Certificate
from widemargin.present.fits.record import Search, Treatment
from widemargin.present.report import influence, report_page, verdict, wording
from widemargin.present.report.influence import influences
from widemargin.present.report.probe import Probe
from widemargin.present.report.views import SideView, Slice, view_of


class Page(HTMLParser):
    """The text of each section, every tag, and the text of each figure."""

    def __init__(self, record):
        super().__init__()
        self.tags, self.addresses, self.figures = set(), [], []
        self.section, self.text = "top", {"top": ""}
        self.feed(report_page(record))
        self.text = {name: " ".join(text.split()) for name, text in self.text.items()}

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.addresses += [attributes[key] for key in ("src", "href") if key in attributes]
        if tag == "section":
            self.section = attributes["id"]
            self.text[self.section] = ""
        if tag == "img":
            drawing = ElementTree.fromstring(base64.b64decode(attributes["src"].split(",")[1]))
            self.tags.update(element.tag.split("}")[-1] for element in drawing.iter())
            self.figures.append([text.strip() for text in drawing.itertext()])

    def handle_data(self, data):
        self.text[self.section] += f" {data}"


def table(n=240):
    """Only `size` and `colour` matter."""
    rng = np.random.default_rng(0)
    cells = {"noise": rng.normal(size=n), "size": rng.normal(500, 100, n)}
    cells |= {"colour": rng.choice(["red", "green", "blue"], n), "other": rng.normal(size=n)}
    return cells, (cells["size"] - 500) / 100 + 1.2 * (cells["colour"] == "red")


def view(record):
    probe = Probe(record)
    return view_of(probe, influences(probe))


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (SVC(), 2),
        (SVC(kernel="poly", coef0=1, probability=True), 3),
        (LinearSVC(), 3),
        (NuSVR(), 0),
        (LinearSVR(), 0),
        (OneClassSVM(nu=0.1), 1),
    ],
    ids=str,
)
def test_every_kind_of_model_gets_a_whole_page(model, n_classes):
    cells, y = table()
    y = np.digitize(y, [0, 1][: n_classes - 1]) if n_classes else y
    page = Page(record_of(model, cells, None if n_classes == 1 else y))
    parts = {"influence", "boundary", "margins", "preparation", "search", "certificate"}
    assert parts | ({"scores", "mistakes"} if n_classes != 1 else set()) <= set(page.text)
    assert len(page.figures) == (2 if n_classes else 3)
    assert "Converged" in page.text["certificate"]
    assert all(address.startswith("data:") for address in page.addresses)
    assert not re.search(r"\b(nan|None|inf)\b", " ".join(list(page.text.values())[1:]))


def test_scores_confusion_and_margins_are_those_of_the_record():
    cells, y = table()
    record = record_of(SVC(C=0.05), cells, np.where(y > 0.3, "yes", "no"))
    page, held = Page(record), record.held_out
    assert (
        f"Model {held.scores.accuracy:.1%} Baseline {held.baseline.accuracy:.1%}"
        in (page.text["scores"])
    )
    (a, b), (c, d) = held.scores.confusion
    assert b != c
    assert re.search(rf"no {a} {b} \S+% yes {c} {d} ", page.text["mistakes"])
    assert f"On the wrong side {(b + c) / len(held.rows):.1%}" in page.text["margins"]


def test_names_stay_text():
    cells, y = table()
    names = ["<img src=x>", "$x^$", "</style>{{ 1 }}", "企鹅"]
    labels = np.array(["<script>", "$x$", "=1+1", "_a\x1b", "企鹅 🐧"])
    cells["colour"] = np.char.add("$\\bad$", cells["colour"])
    codes = np.digitize(y, [-0.7, 0, 0.7, 1.4])
    record = record_of(SVC(), dict(zip(names, cells.values(), strict=True)), labels[codes])
    hostile = "<script>alert(1)</script>"
    record = replace(record, source=hostile, target=hostile, notes=[hostile])
    page = Page(record)
    assert "script" not in page.tags
    assert all(address.startswith("data:") for address in page.addresses)
    assert all(name in page.text["influence"] for name in names)
    spelt = {"<script>", "$x$", "=1+1", r"_a\x1b", "企鹅 🐧"}
    assert all(label in page.text["mistakes"] for label in spelt)
    assert spelt | {"$x^$", "$\\bad$red"} <= set(page.figures[0])


def test_influence_is_of_the_files_own_columns_and_in_the_targets_units():
    cells, y = table(2000)
    ranked = influences(Probe(record_of(LinearSVR(C=10), cells, 10 * y, held_out=False)))
    assert [each.name for each in ranked[:2]] == ["size", "colour"]
    # Two standard normals differ by 2/√π on average, and one of two colours is red 4 times in 9.
    expected = [10 * 2 / np.pi**0.5, 12 * 4 / 9, 0, 0]
    assert_allclose([each.shift for each in ranked], expected, rtol=0.12, atol=0.05)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
def test_the_shortlists_slopes_match_finite_differences(kernel):
    X = np.random.default_rng(0).normal(size=(100, 6))
    record = record_of(SVC(kernel=kernel, coef0=0.2), X, X[:, 1] * X[:, 4] > 0, held_out=False)
    model, rows = record.saved.model, Probe(record).draw(influence._SLOPE_ROWS)
    moves = [np.abs(model.values(rows + 1e-7 * e) - model.values(rows)).sum() for e in np.eye(6)]
    slopes = influence._kernel_slopes(Probe(record), model)
    assert_allclose(slopes / slopes.sum(), moves / np.sum(moves), rtol=1e-4)


@pytest.mark.parametrize("model", [SVC(), LinearSVC()], ids=str)
def test_wide_sparse_rows_are_seen_from_the_side(model):
    y = np.arange(300) % 3
    X = sparse.random(300, 20_000, 0.0005, "lil", random_state=np.random.default_rng(0))
    X[np.arange(300), 15_000 + y] = 2
    record = record_of(model, X.tocsr(), y)
    assert {each.column for each in influences(Probe(record))[:3]} == {15_000, 15_001, 15_002}
    side = view(record)
    assert isinstance(side, SideView)
    assert np.array_equal(side.axes[0].places > 0, side.answers == side.pair[1])
    if isinstance(model, SVC):
        page = Page(record)
        assert "20,000 columns and 3 classes" in page.text["boundary"]
        assert "feature 20000" in page.text["preparation"]


def test_with_two_columns_the_picture_is_exact_and_in_their_own_units():
    cells, y = table()
    record = record_of(SVC(), {name: cells[name] for name in ("size", "noise")}, y > 0)
    found = view(record)
    assert [axis.name for axis in found.axes] == ["size", "noise"]
    assert_allclose(np.sort(found.axes[0].places), np.sort(cells["size"]))
    grid = np.column_stack([mesh.ravel() for mesh in np.meshgrid(*found.grids)])
    exact = record.saved.model.values(record.preparation.scaling.apply(grid))
    assert_allclose(found.values, exact, atol=1e-8)
    assert "this is the whole picture" in Page(record).text["boundary"]


def test_a_slice_says_how_far_it_can_be_trusted_and_avoids_twin_columns():
    cells, y = table()
    record = record_of(SVC(), cells | {"twin": 2 * cells["size"]}, y > 0)
    found = view(record)
    assert isinstance(found, Slice)
    assert {axis.name for axis in found.axes} in ({"size", "colour"}, {"twin", "colour"})
    assert 0.9 < found.agreement < 1
    text = Page(record).text["boundary"]
    assert "only a slice. The model also uses 3 other columns" in text
    assert f"for {found.agreement:.0%} of the rows drawn" in text


def test_a_regressions_curve_is_its_partial_dependence_where_columns_are_independent():
    X = np.random.default_rng(0).uniform(-1, 1, size=(400, 12))
    record = record_of(SVR(gamma=0.3, C=10, epsilon=0.01), X, 5 * X[:, 3], held_out=False)
    found, model = view(record), record.saved.model
    assert found.axes[0].name == "feature 4"
    means = [model.values(np.where(np.arange(12) == 3, x, X)).mean() for x in found.grids[0]]
    assert_allclose(found.values[:, 0], means, atol=0.2)


@pytest.mark.parametrize("gammas", [None, np.array([0.5, 0.5, 2, 2])], ids=["linear", "kernel"])
def test_a_search_is_drawn_and_its_choice_named(gammas):
    cells, y = table()
    search = Search(np.array([1, 8, 2, 16]), gammas, np.array([0.7, 0.9, 0.8, 0.6]), 1, "accuracy")
    page = Page(replace(record_of(SVC(), cells, y > 0), search=search))
    assert f"chose C = 8{'' if gammas is None else ' and gamma = 0.5'}." in page.text["search"]
    assert {"C", "1"} <= set(page.figures[2])
    assert "$" not in "".join(page.figures[2])


def test_no_slice_is_drawn_where_two_columns_say_little():
    X = np.random.default_rng(0).normal(size=(500, 40))
    assert isinstance(view(record_of(LinearSVC(), X, X.sum(axis=1) > 0)), SideView)


def test_many_classes():
    rng = np.random.default_rng(0)
    y = np.arange(600) % 30
    centres = 10 * rng.normal(size=(30, 3))
    centres[21] = centres[4]
    page = Page(record_of(SVC(gamma=0.1), centres[y] + 0.1 * rng.normal(size=(600, 3)), y))
    assert re.search(r"Rows (4 21|21 4) \d", page.text["mistakes"])
    assert "prefers “4” on the left and “21” on the right" in page.text["boundary"]


@pytest.mark.parametrize("model", [SVC(), SVR(), SVR(epsilon=9), OneClassSVM()], ids=str)
def test_one_column_and_too_few_rows_to_hold_out(model):
    y = None if isinstance(model, OneClassSVM) else np.array([0, 0, 1])
    page = Page(record_of(model, {"x": np.array([1.0, 2, 4])}, y, held_out=False))
    assert "this model is untested" in page.text["top"]
    assert "training row" in page.text["margins"]
    assert "the whole picture" in page.text["boundary"]


def test_bad_news_is_at_the_top_and_each_column_is_accounted_for():
    cells, y = table()
    record = record_of(SVC(C=1e-4), cells, y > 1.5)
    model = replace(record.saved.model, certificate=Certificate(False, 0.5, np.nan))
    steps = [
        Treatment("set aside as an identifier", ["id"], sets_aside=True),
        Treatment("gaps filled", ["size"]),
        Treatment("standardised", ["noise", "size"]),
    ]
    record = replace(record, source="/home/me/a.csv", notes=["/home/me/a.csv has a title."])
    page = Page(replace(record, saved=replace(record.saved, model=model), treatments=steps))
    assert "no better than guessing" in page.text["top"]
    assert "Training stopped before" in page.text["top"]
    assert "Not converged" in page.text["certificate"]
    assert "Duality gap" not in page.text["certificate"]
    assert "/home/me" not in str(page.text)
    assert page.text["preparation"].endswith(
        "Gaps filled; standardised size Standardised noise Set aside as an identifier id "
        "Notes a.csv has a title."
    )


@pytest.mark.parametrize(("right", "rows"), [(0, 10), (17, 20), (344, 344)])
def test_the_interval_is_wilsons(right, rows):
    expected = binomtest(right, rows).proportion_ci(method="wilson")
    assert_allclose(verdict.wilson(right / rows, rows), expected, atol=1e-4)


def test_rounding_never_claims_all_or_none():
    assert [wording.percent(x) for x in (0, 1e-6, 0.99999, 1)] == ["0%", "<0.1%", "99.9%", "100%"]
    assert [wording.amount(x) for x in (-1234.5, 0.12345, 1.69e-5)] == [
        "−1,234",
        "0.123",
        "0.0000169",
    ]
