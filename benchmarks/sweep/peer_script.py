"""What a user of pandas and scikit-learn would write in place of each command.

It is run as a script, and imports only what that command needs:
peer_script.py MODULE COMMAND FILE... [--linear] [--regression] [--search] [--report] [--no-score]
"""

import pickle
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

# As `widemargin fit` has them: from these sizes, one fold of the five is scored, or searched on.
ONE_FOLD_ROWS, SEARCH_ONE_FOLD_ROWS = 5_000, 20_000
CACHE_MB = 2000


def read(path):
    if path.endswith(".libsvm"):
        from sklearn.datasets import load_svmlight_file

        X, y = load_svmlight_file(path)
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return X.toarray() if X.shape[1] < 1000 else X, y
    import pandas as pd

    if path.endswith(".xlsx"):
        table = pd.read_excel(path, engine="calamine")
    else:
        table = pd.read_csv(path) if path.endswith(".csv") else pd.read_parquet(path)
    y = table.pop("target").to_numpy()
    return table if table.select_dtypes(exclude="number").shape[1] else table.to_numpy(), y


def preparation(X):
    from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

    if not hasattr(X, "columns"):
        is_plain = isinstance(X, np.ndarray) and not np.isin(X[:50], (0, 1)).all()
        return StandardScaler() if is_plain else MaxAbsScaler()
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    return make_column_transformer(
        (numbers, X.select_dtypes("number").columns),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def folds(y, one_from):
    from sklearn.model_selection import KFold, ShuffleSplit

    if len(y) >= one_from:
        return ShuffleSplit(1, test_size=0.2, random_state=0)
    return KFold(5, shuffle=True, random_state=0)


def fit(module, flags, data, output):
    from sklearn.base import clone
    from sklearn.pipeline import make_pipeline

    X, y = read(data)
    regresses, svm = "--regression" in flags, import_module(module)
    kind = svm.SVR if regresses else svm.SVC
    estimator = svm.LinearSVC() if "--linear" in flags else kind(cache_size=CACHE_MB)
    if "--search" in flags:
        from sklearn.model_selection import GridSearchCV

        grid = {"C": 10.0 ** np.arange(-1, 4), "gamma": 10.0 ** np.arange(-3, 2) / X.shape[1] * 10}
        estimator = GridSearchCV(estimator, grid, cv=folds(y, SEARCH_ONE_FOLD_ROWS), n_jobs=-1)
    model = make_pipeline(preparation(X), estimator)
    if regresses:
        y = (y - y.mean()) / y.std()
    Path(output).write_bytes(pickle.dumps(fitted := clone(model).fit(X, y)))
    if "--no-score" in flags:
        return
    rows, found = getattr(X, "iloc", X), []
    for train, test in folds(y, ONE_FOLD_ROWS).split(y):
        found.append((y[test], clone(model).fit(rows[train], y[train]).predict(rows[test])))
    truth, predictions = map(np.concatenate, zip(*found, strict=True))
    print_scores(truth, predictions, regresses)
    if "--report" in flags:
        report(fitted, rows[: min(len(y), 600)], y[:600], truth, predictions)


def print_scores(truth, predictions, regresses=False):
    from sklearn import metrics

    score = metrics.r2_score if regresses else metrics.accuracy_score
    print(f'{{"{"r2" if regresses else "accuracy"}": {score(truth, predictions)}}}')


def report(model, X, y, truth, predictions):
    """The page's confusion matrix, influences, picture of the rows and histogram of margins."""
    from matplotlib.figure import Figure
    from sklearn.inspection import permutation_importance
    from sklearn.metrics import ConfusionMatrixDisplay

    figure = Figure((9, 8))
    (confusion, bars), (rows, margins) = figure.subplots(2, 2)
    ConfusionMatrixDisplay.from_predictions(truth, predictions, ax=confusion)
    importance = permutation_importance(model, X, y, n_repeats=1).importances_mean
    bars.barh(range(len(importance)), importance)
    rows.scatter(*model[:-1].transform(X)[:, :2].T, c=np.unique(y, return_inverse=True)[1])
    margins.hist(model.decision_function(X).ravel())
    figure.savefig("report.svg")


def predict(module, flags, model, data, output):
    import pandas as pd

    predictions = pickle.loads(Path(model).read_bytes()).predict(read(data)[0])
    pd.DataFrame({"prediction": predictions}).to_csv(output, index=False)


def evaluate(module, flags, model, data):
    X, y = read(data)
    print_scores(y, pickle.loads(Path(model).read_bytes()).predict(X))


def export(module, flags, model, output):
    from skl2onnx import to_onnx

    fitted = pickle.loads(Path(model).read_bytes())
    example = np.zeros((1, fitted.n_features_in_), np.float32)
    Path(output).write_bytes(to_onnx(fitted, example, target_opset=17).SerializeToString())


if __name__ == "__main__":
    module, command, *words = sys.argv[1:]
    flags = {word for word in words if word.startswith("--")}
    globals()[command](module, flags, *(word for word in words if word not in flags))
