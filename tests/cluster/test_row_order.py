"""Labels and predictions stay with their rows through Dask's shuffles, sorts and merges."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import wait
from problems import rows

from widemargin import SVC, SVCCV, LinearSVC, verify
from widemargin.core.errors import InputError

pytestmark = pytest.mark.usefixtures("cluster")
COLUMNS = list("pqrs")
TABLE = pd.DataFrame(rows(120, 4), columns=COLUMNS).assign(key=np.arange(120) % 7)
TABLE["y"] = TABLE["p"] > 0
TABLE["p"] += np.sign(TABLE["p"])
KEYS = pd.DataFrame({"key": np.arange(7)})
REORDERINGS = {
    "sort": lambda frame: frame.sort_values("key", shuffle_method="tasks"),
    "disk": lambda frame: frame.shuffle("key", shuffle_method="disk"),
    "p2p": lambda frame: frame.shuffle("key"),
    "hash join": lambda frame: frame.merge(dd.from_pandas(KEYS, 2), broadcast=False),
    "broadcast join": lambda frame: frame.merge(dd.from_pandas(KEYS, 2), broadcast=True),
    "lookup": lambda frame: dd.from_pandas(KEYS, 1).merge(frame),
}


@pytest.fixture
def frame(tmp_path):
    for k in range(4):
        TABLE[30 * k : 30 * k + 30].to_parquet(tmp_path / f"{k}.parquet")
    return dd.read_parquet(tmp_path)


def is_right(model):
    return ((TABLE[COLUMNS].to_numpy() @ model.coef_[0] + model.intercept_ > 0) == TABLE["y"]).all()


def test_dask_does_order_the_arrays_of_one_frame_differently(frame):
    frame = REORDERINGS["sort"](frame)
    X, y = dask.compute(frame[[*COLUMNS, "y"]].astype(float).values, frame["y"].values)
    assert (X[:, -1] != y).any()


@pytest.mark.parametrize("reorder", REORDERINGS.values(), ids=REORDERINGS)
def test_one_run_is_fitted_and_separate_runs_are_refused(frame, reorder):
    frame = reorder(frame)
    X, y = frame[COLUMNS], frame["y"]
    assert is_right(LinearSVC().fit(X, y))
    for arguments, name in [
        ((X.values, y), "y"),
        ((X.values, y.values), "y"),
        ((X, TABLE["y"]), "y"),
        ((TABLE[COLUMNS], y), "y"),
        ((X, y, np.ones(120)), "sample_weight"),
    ]:
        with pytest.raises(InputError, match=f"X and {name} do not come from the same run"):
            LinearSVC().fit(*arguments)


def test_scores_searches_and_checks_refuse_them_too(frame):
    model = SVC().fit(TABLE[COLUMNS].to_numpy(), TABLE["y"])
    frame = REORDERINGS["disk"](frame)
    for call in (model.score, SVCCV().fit, lambda *data: verify(model, *data)):
        with pytest.raises(InputError, match="same run"):
            call(frame[COLUMNS].values, frame["y"])


@pytest.mark.parametrize("kind", ["sort", "p2p"])
def test_persisting_the_frame_is_a_cure_and_persisting_its_arrays_is_not(frame, kind):
    frame = REORDERINGS[kind](frame)
    wait(apart := dask.persist(frame[COLUMNS].values, frame["y"].values))
    with pytest.raises(InputError, match="same run"):
        LinearSVC().fit(*apart)
    frame = frame.persist()
    X, y = frame[COLUMNS].values, frame["y"]
    for data in [(X, y), (X, y.compute()), dask.persist(X, y.values)]:
        assert is_right(LinearSVC().fit(*data, 2.0))


def test_rows_that_nothing_reorders_may_come_in_any_form(frame):
    assert is_right(LinearSVC().fit(frame[COLUMNS].values, frame["y"], np.ones(120)))


@pytest.mark.parametrize("kind", ["sort", "disk"])
def test_predictions_can_be_joined_back_to_their_frame(frame, kind):
    model = LinearSVC().fit(TABLE[COLUMNS], TABLE["y"])
    frame = REORDERINGS[kind](frame)
    joined = frame.assign(found=model.predict(frame[COLUMNS]))[["y", "found"]].compute()
    assert (joined["found"] == joined["y"]).all()
    assert model.score(frame[COLUMNS], frame["y"]) == 1
