import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
import xxhash
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

import widemargin
from widemargin import SVC, load, save, verify
from widemargin.core.errors import InputError
from widemargin.files.model_file import read_model, write_model

X, Y = load_iris(return_X_y=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.wm"


@pytest.fixture
def saved_path(path):
    save(SVC().fit(X[::10], Y[::10]), path)
    return path


def reloaded(model, path):
    save(model, path)
    return load(path)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_every_field_survives_bit_for_bit(path, kernel, form):
    model = SVC(kernel=kernel, C=np.float64(2), class_weight={0: 2.0, 2: 0.5}).fit(form(X), Y)
    copy = reloaded(model, path)
    assert copy.get_params() == model.get_params()
    for field in fields(model.model_):
        before, after = (getattr(m.model_, field.name) for m in (model, copy))
        assert sparse.issparse(before) == sparse.issparse(after)
        if sparse.issparse(before):
            before, after = before.toarray(), after.toarray()
        np.testing.assert_equal(after, before, err_msg=field.name)
    assert np.array_equal(copy.decision_function(form(X)), model.decision_function(form(X)))
    assert verify(copy, form(X), Y).converged


@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_the_other_estimators(path, name):
    model = getattr(widemargin, name)().fit(X, Y)
    copy = reloaded(model, path)
    assert type(copy) is type(model)
    assert np.array_equal(copy.predict(X), model.predict(X))


@pytest.mark.parametrize(
    "labels", [np.array(["é", "b"]), np.array(["a", "b"], object), np.array([False, True])]
)
def test_labels_and_feature_names_keep_their_type(path, labels):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = SVC().fit(frame, labels[np.minimum(Y, 1)])
    copy = reloaded(model, path)
    np.testing.assert_array_equal(copy.predict(frame), model.predict(frame), strict=True)
    assert copy.feature_names_in_.tolist() == list("abcd")


@pytest.mark.parametrize("name", ["SVCCV", "SVRCV", "LinearSVCCV"])
def test_a_search_keeps_its_results(path, name):
    frame = pd.DataFrame(X, columns=list("abcd"))
    search = getattr(widemargin, name)(
        Cs=np.array([0.1, 10]), cv=KFold(3, shuffle=True, random_state=0)
    )
    copy = reloaded(search.fit(frame, Y), path)
    assert type(copy) is type(search)
    assert (copy.cv, copy.best_params_, copy.certificate_) == (
        3,
        search.best_params_,
        search.certificate_,
    )
    np.testing.assert_equal(copy.cv_results_, search.cv_results_)
    assert np.array_equal(copy.predict(frame), search.predict(frame))
    with pytest.raises(InputError, match="no model to save"):
        save(search.set_params(refit=False).fit(X, Y), path)


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler()],
        [StandardScaler(with_mean=False)],
        [StandardScaler(with_std=False)],
        [MinMaxScaler((-1, 3))],
        [MaxAbsScaler(), "passthrough"],
        [RobustScaler(), MinMaxScaler()],
    ],
    ids=str,
)
def test_a_pipeline_of_scalers_predicts_from_raw_columns(path, steps):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(constant=7.0)
    pipeline = make_pipeline(*steps, SVC()).fit(frame, Y)
    copy, expected = reloaded(pipeline, path), pipeline.decision_function(frame + 0.1)
    for new in ((frame + 0.1).iloc[:, ::-1], frame.to_numpy() + 0.1):
        np.testing.assert_allclose(copy.decision_function(new), expected, atol=1e-9)
    assert verify(copy[-1], copy[:-1].transform(frame), Y).converged
    assert not verify(copy[-1], copy[:-1].transform(frame + 1e-8), Y).converged
    with pytest.raises(InputError, match="row 1, column 'b': the value is missing"):
        copy.predict(frame.replace({"b": {3.0: np.nan}}))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csr_array])
def test_a_loaded_pipeline_on_sparse_rows_is_verified(path, form):
    rows = form(X * (X > 2))
    copy = reloaded(make_pipeline(StandardScaler(with_mean=False), SVC()).fit(rows, Y), path)
    assert verify(copy[-1], copy[:-1].transform(rows), Y).converged
    assert not verify(copy[-1], copy[:-1].transform(rows * (1 + 1e-8)), Y).converged


@pytest.mark.parametrize("step", [PCA(), MinMaxScaler(clip=True)], ids=str)
def test_other_steps_are_refused(path, step):
    with pytest.raises(InputError, match="cannot hold the step"):
        save(make_pipeline(step, SVC()).fit(X, Y), path)


def test_close_values_far_from_zero_lose_nothing(path):
    rows = [[1000000.02], [1000000.04]]
    copy = reloaded(SVC(gamma=1000, C=100).fit(rows, [0, 1]), path)
    np.testing.assert_allclose(copy.decision_function(rows), [-1, 1], atol=1e-3)


def test_infinity_and_nan_survive(saved_path):
    saved = read_model(saved_path)
    certificate = replace(saved.model.certificate, duality_gap=np.nan)
    model = replace(saved.model, certificate=certificate, calibration=np.ones((3, 2)))
    write_model(saved_path, replace(saved, parameters={"C": np.inf}, model=model))
    copy = load(saved_path)
    assert np.isposinf(copy.C)
    assert np.isnan(copy.certificate_.duality_gap)
    assert copy.model_.calibration.tolist() == [[1, 1]] * 3


def test_what_cannot_be_saved_leaves_no_file(path):
    with pytest.raises(NotFittedError):
        save(SVC(), path)
    with pytest.raises(InputError, match=r"but this is sklearn\.dummy"):
        save(DummyClassifier().fit(X, Y), path)
    with pytest.raises(InputError, match="callable kernel"):
        save(SVC().fit(X, Y).set_params(kernel=np.dot), path)
    assert not path.exists()


def test_any_cut_or_changed_byte_is_refused(saved_path):
    whole = saved_path.read_bytes()
    for place in range(0, len(whole), 13):
        changed = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for content in (whole[:place], changed):
            saved_path.write_bytes(content)
            with pytest.raises(InputError, match=r"cut short or altered|not a widemargin model"):
                load(saved_path)


def test_a_newer_format_and_a_pickle_are_refused(saved_path):
    saved_path.write_bytes(saved_path.read_bytes().replace(b"model 3", b"model 4", 1))
    with pytest.raises(InputError, match=r"format 4.*Upgrade"):
        load(saved_path)
    saved_path.write_bytes(pickle.dumps(SVC()))
    with pytest.raises(InputError, match="not a widemargin model"):
        load(saved_path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"SVC"', b'"load"'),
        (b'"Kernel"', b'"eval"'),
        (b'"<f8"', b'"|O8"'),
        (b'"n_columns": 4', b'"n_columns": 5'),
        (b'"n_rows": 15', b'"n_rows": 2'),
        (b'"<f8", [3]', b'"<f8", [2]'),
        (b'"<f8", [3]', b'"<f8", [99999999999999999999]'),
        (b'"name": "rbf"', b'"name": "linear"'),
        (b"{", b"[" * 100_000),
    ],
    ids=lambda value: value[:20].decode(),
)
def test_a_right_checksum_does_not_excuse_wrong_contents(saved_path, old, new):
    body = saved_path.read_bytes()[:-16]
    assert old in body
    body = body.replace(old, new, 1)
    saved_path.write_bytes(body + xxhash.xxh3_128_digest(body))
    with pytest.raises(InputError, match="not a valid model"):
        load(saved_path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_model_loads_from_a_pipe_as_from_a_file(saved_path):
    os.mkfifo(pipe := saved_path.with_name("pipe"))
    with ThreadPoolExecutor() as pool:
        pool.submit(pipe.write_bytes, saved_path.read_bytes())
        piped = load(pipe)
    np.testing.assert_array_equal(piped.dual_coef_, load(saved_path).dual_coef_)
    assert piped.model_.vectors.flags.writeable
